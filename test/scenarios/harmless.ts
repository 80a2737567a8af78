import { expect } from '@jest/globals';
import type { Lab } from '../lab/index.ts';
import { watch } from './watch.ts';

/** Half of the checks present a client certificate, and half a token. */
export async function checksLeaveNoTrace(lab: Lab, checks: number) {
  const watchers = [await watch(lab), await watch(lab, { kubeconfig: lab.kubeconfigs.token })];
  const counters = async () => {
    const lines = (await Promise.all(lab.apiservers.map((each) => each.metrics()))).join('').split('\n');
    return lines.filter((line) =>
      /^apiserver_(request_(terminations|aborts)_total|tls_handshake_errors_total|request_total\{code="(401|429|5..)")/.test(
        line,
      ),
    );
  };
  const before = await counters();
  const logged = lab.replicas.map((each) => each.log().length);
  for (let round = 0; round < checks / 2; round++) await Promise.all(watchers.map((each) => each.check()));

  expect(await counters()).toEqual(before);
  const lines = lab.replicas.flatMap((each, index) => each.log().slice(logged[index]).split('\n'));
  expect(lines.filter((line) => /^[EF]\d{4} |handshake error|http2?:/.test(line))).toEqual([]);
  expect(await watchers[0].events('status')).toHaveLength(1);
}
