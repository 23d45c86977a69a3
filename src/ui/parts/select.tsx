import type { VNode } from 'preact';

interface SelectProps {
  label: string;
  value: string;
  options: (readonly [value: string, label: string])[];
  onChange(value: string): void;
}

export const Select = ({ label, value, options, onChange }: SelectProps): VNode => (
  <label>
    {label}
    <select aria-label={label} value={value} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  </label>
);
