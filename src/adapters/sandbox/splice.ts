import { type Duplex, pipeline } from 'node:stream';

/** Joins two connections. If either breaks, both are closed. */
export function splice(one: Duplex, other: Duplex): void {
  pipeline(one, other, () => {});
  pipeline(other, one, () => {});
}
