import { parsePatch, type StructuredPatch } from 'diff';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { TaskView } from '../../core/views/schemas.ts';
import { counted, visible } from '../../format.ts';
import { useLive } from '../live.ts';
import { ArrowList } from '../parts/arrow-list.tsx';
import { useMore } from '../parts/more.tsx';
import { ProblemNote } from '../parts/panel.tsx';
import { DiffLines } from './diff-lines.tsx';

const FILES_AT_ONCE = 500;
/** Files start open while their lines fit in this. A closed file's lines are not rendered. */
const LINES_OPEN = 1000;

const linesOf = ({ hunks }: StructuredPatch): string[] => hunks.flatMap(({ lines }) => lines);

/** git puts `a/` and `b/` before the names. */
function nameOf({ oldFileName = '', newFileName = '', isDelete, isRename }: StructuredPatch): string {
  const [from, to] = [oldFileName.slice(2), newFileName.slice(2)];
  return isDelete ? from : isRename ? `${from} → ${to}` : to;
}

function noteOf({ isCreate, isDelete, oldMode, newMode }: StructuredPatch): string {
  const kind =
    { '120000': ' symlink', '160000': ' submodule', '100755': ' executable' }[newMode ?? oldMode ?? ''] ?? '';
  if (isCreate || isDelete) return `${isCreate ? 'new' : 'deleted'}${kind}`;
  return newMode ? `mode ${oldMode} → ${newMode}` : '';
}

function Counts({ lines }: { lines: string[] }): VNode | null {
  if (lines.length === 0) return null;
  const count = (sign: string): string => lines.filter((line) => line[0] === sign).length.toLocaleString('en');
  return (
    <span class="counts">
      <ins>+{count('+')}</ins> <del>−{count('-')}</del>
    </span>
  );
}

function File({ file, startsOpen }: { file: StructuredPatch; startsOpen: boolean }): VNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class="title">{visible(nameOf(file))}</span> <span class="quiet">{noteOf(file)}</span>{' '}
        <Counts lines={linesOf(file)} />
      </summary>
      {isOpen && <DiffLines hunks={file.hunks} />}
    </details>
  );
}

function Files({ files }: { files: StructuredPatch[] }): VNode {
  const [shown, more] = useMore(files.length, FILES_AT_ONCE, 'file');
  let room = LINES_OPEN;
  return (
    <>
      <p class="quiet">
        {counted(files.length, 'file')} <Counts lines={files.flatMap(linesOf)} />
      </p>
      <ArrowList kind="diff">
        {files.slice(0, shown).map((file, at) => {
          const { length } = linesOf(file);
          const startsOpen = length > 0 && length <= room;
          if (startsOpen) room -= length;
          return (
            <li key={at}>
              <File file={file} startsOpen={startsOpen} />
            </li>
          );
        })}
      </ArrowList>
      {more}
    </>
  );
}

export function Diff({ task: { task_id, changes } }: { task: TaskView }): VNode {
  const { data: files, problem } = useLive(
    `${changes?.base} ${changes?.commit}`,
    async (client, options) => parsePatch((await client.diff({ task_id }, options)).diff),
    { once: true },
  );
  // The task is polled, and its diff must not be rendered again each time.
  const view = useMemo(() => files && <Files files={files} />, [files]);
  return view ?? (problem ? <ProblemNote problem={problem} /> : <p class="quiet">Loading the diff…</p>);
}
