import { setTimeout as sleep } from 'node:timers/promises';
import { startLiteLlm, startRouter } from './peers/proxies.ts';
import { asMiB, asRatio, asTimes, percentiles, show, type Times, timed } from './support/figures.ts';
import { fetchText, open } from './support/http.ts';
import { type Endpoint, requestOf, startGateway, startProxy } from './support/proxied.ts';

const ROUNDS = 200;
const USUAL_BYTES = 60_000;
const [STREAMS, LARGE_BYTES] = [200, 400_000];

/** Reads the whole answer, and returns the time to the first byte of its body. */
async function call({ url, token }: Endpoint, body: string): Promise<number> {
  const began = performance.now();
  const response = await open(`${url}/v1/messages`, body, {
    authorization: `Bearer ${token}`,
    'anthropic-version': '2023-06-01',
  });
  let [first, answer] = [0, ''];
  for await (const chunk of response) {
    first ||= performance.now() - began;
    answer += chunk;
  }
  if (!answer.includes('Hello.') || !answer.includes('message_stop')) throw new Error(`${url} answered: ${answer}`);
  return first;
}

export async function firstByte(): Promise<void> {
  const gateway = await startGateway();
  const [liteLlm, router] = [await startLiteLlm(gateway), await startRouter(gateway)];
  const contenders = Object.entries<Endpoint>({
    'the gateway itself': { url: gateway },
    'bridged, passed through': await startProxy(gateway, 'messages'),
    'claude-code-router, passed through': router.messages,
    'LiteLLM, passed through': liteLlm.messages,
    'bridged, translated': await startProxy(gateway, 'chat'),
    'claude-code-router, translated': router.chat,
    'LiteLLM, translated': liteLlm.chat,
  }).map(([name, endpoint]) => ({ name, endpoint, body: requestOf(USUAL_BYTES, endpoint.model), ms: [] as number[] }));
  for (let round = -ROUNDS; round < ROUNDS; round++) {
    for (const { endpoint, body, ms } of contenders) {
      const took = await call(endpoint, body);
      if (round >= 0) ms.push(took);
      // LiteLLM goes on with its logging after an answer.
      await sleep(round < 0 ? 0 : 20);
    }
  }
  const direct = percentiles(contenders[0]?.ms ?? []).p50;
  for (const { name, ms } of contenders)
    show(name, asTimes(percentiles(ms)), `${(percentiles(ms).p50 - direct).toFixed(2)} ms added`);
}

export async function streams(): Promise<void> {
  const gateway = await startGateway();
  for (const api of ['messages', 'chat']) {
    const proxy = await startProxy(gateway, api);
    const { daemon, task } = proxy;
    async function statusUntil(end: Promise<unknown>): Promise<Times> {
      let isOver = false;
      void end.finally(() => {
        isOver = true;
      });
      const ms: number[] = [];
      for (; !isOver; await sleep(10)) ms.push(await timed(() => fetchText(`${daemon.url}/tasks/${task}`)));
      return percentiles(ms);
    }
    for (let round = 0; round < 50; round++) await call(proxy, requestOf(LARGE_BYTES));
    await statusUntil(sleep(3000));
    const alone = await statusUntil(sleep(3000));
    const before = await daemon.usage();

    const body = requestOf(LARGE_BYTES, 'small', 'TRICKLE');
    const burst = (): Promise<unknown> => Promise.all(Array.from({ length: STREAMS }, () => call(proxy, body)));
    const beside = await statusUntil(burst());
    // Reading the memory collects garbage, which would show in the times, so it has a burst of its own.
    const [during] = await Promise.all([sleep(8000).then(() => daemon.usage()), burst()]);
    const after = await daemon.usage();
    const held = ({ heapUsed, external }: typeof before): number =>
      heapUsed + external - before.heapUsed - before.external;
    show(`${api}: a status call, alone`, asTimes(alone));
    show(
      `${api}: beside the streams`,
      asTimes(beside),
      asRatio(beside.p50, alone.p50),
      `${asRatio(beside.p99, alone.p99)} at p99`,
    );
    show(
      `${api}: memory`,
      `${asMiB(held(during))} held`,
      `${asRatio(held(during), STREAMS * body.length)} the requests`,
      `${asMiB(held(after))} afterwards`,
      `${asMiB(during.rss - before.rss)} more resident`,
    );
  }
}
