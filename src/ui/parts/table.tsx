import type { ComponentChildren, VNode } from 'preact';

interface TableProps {
  columns: string[];
  rows: ComponentChildren[][];
  empty: string;
}

/** On a narrow screen each row becomes a card, and each cell shows its column's name. */
export function Table({ columns, rows, empty }: TableProps): VNode {
  if (rows.length === 0) return <p class="quiet">{empty}</p>;
  return (
    <table>
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, number) => (
          <tr key={number}>
            {columns.map((name, at) => (
              <td key={name} data-label={name}>
                {row[at] || undefined}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
