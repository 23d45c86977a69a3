/** Lines that a worker's reply points at. `lines` is "12" or "10-40". */
export interface Citation {
  path: string;
  lines: string;
  note?: string;
}

/** A citation with the text that bridged found there. */
export interface CheckedCitation extends Citation {
  text: string;
}
