// Makes a send safe to repeat, even after a reload.

import { problemOf } from '../core/util/errors.ts';

const requestKeyOf = (input: object): string => `${location.pathname} request ${JSON.stringify(input)}`;

export const awaitsAnswer = (input: object): boolean => sessionStorage.getItem(requestKeyOf(input)) !== null;

/** Sends `input` with a `request_id`, which stays the same until that input has been answered. */
export async function sendOnce<Input extends object, Answer>(
  send: (input: NoInfer<Input> & { request_id: string; wait_s: number }) => Promise<Answer>,
  input: Input,
): Promise<Answer> {
  const key = requestKeyOf(input);
  // `randomUUID` is missing on a page that is served over plain HTTP.
  const request_id = sessionStorage.getItem(key) ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
  sessionStorage.setItem(key, request_id);
  try {
    const answer = await send({ ...input, request_id, wait_s: 0 });
    sessionStorage.removeItem(key);
    return answer;
  } catch (error) {
    // After any other failure, the request may have been carried out.
    if (problemOf(error).code === 'conflict') sessionStorage.removeItem(key);
    throw error;
  }
}
