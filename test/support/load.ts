// Load that goes on through faults, and notes all that it was promised.
import { setTimeout as sleep } from 'node:timers/promises';

const IN_FLIGHT = 5;

/** Tries again where a user would: on no answer, a proxy's error, or 503. Any other refusal is a failure. */
export async function persist(call) {
  for (;;) {
    const answer = await call().catch(() => undefined);
    if (answer?.status < 300) return answer.body;
    if (answer?.status <= 500) throw new Error(JSON.stringify(answer));
    await sleep(50);
  }
}

export async function outcomeOf(api, id) {
  for (;;) {
    const task = await persist(() => api.get(`/tasks/${id}?wait_s=20`));
    if (task.finished_at) return task;
  }
}

/** Sends each message to one worker, in order, with a few in flight, and adds each outcome to `ended` as it is heard. */
export async function feed(api, session, messages, ended) {
  const outcomes = [];
  for (const message of messages) {
    await outcomes.at(-IN_FLIGHT);
    const sent = { message, request_id: message, wait_s: 0 };
    const { task_id } = await persist(() => api.post(`/sessions/${session}/messages`, sent));
    outcomes.push(outcomeOf(api, task_id).then((task) => ended.push({ message, task })));
  }
  await Promise.all(outcomes);
}
