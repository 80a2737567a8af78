import { execFileSync, spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { reservePort } from '../test/lab/ports.ts';
import { program } from '../test/lab/programs.ts';
import { until } from '../test/lab/wait.ts';
import { cpuOf } from './measure.ts';
import type { Stand } from './stand.ts';
import type { Worker } from './worker.ts';

async function exporter(): Promise<string> {
  return program('blackbox_exporter').catch(() => {
    const asRoot = process.getuid?.() === 0 ? '' : 'sudo';
    const install = `${asRoot} apt-get update -qq && ${asRoot} apt-get install -y -qq prometheus-blackbox-exporter`;
    execFileSync('sh', ['-c', install], { stdio: ['inherit', 2, 2] });
    return program('blackbox_exporter');
  });
}

/** blackbox_exporter making a check's handshakes and scrapes. As in the check, a scrape doubles as one name's handshake. */
export async function startBlackbox(
  { lab, token, greetings }: Stand,
  { credential, gzip }: { credential: 'token' | 'certificate'; gzip: boolean },
): Promise<Worker> {
  const client = { cert_file: join(lab.folder, 'blackbox.crt'), key_file: join(lab.folder, 'blackbox.key') };
  writeFileSync(client.cert_file, lab.apiserver(0).admin.cert);
  writeFileSync(client.key_file, lab.apiserver(0).admin.key);
  const modules = Object.fromEntries(
    greetings.map(({ name, scrape }, index) => {
      const common = { preferred_ip_protocol: 'ip4', tls_config: { server_name: name, insecure_skip_verify: true } };
      const compressed = gzip ? { compression: 'gzip', headers: { 'Accept-Encoding': 'gzip' } } : {};
      const login =
        credential === 'token' ? { bearer_token: token } : { tls_config: { ...common.tls_config, ...client } };
      const http = { ...common, ...compressed, ...login };
      return [`probe${index}`, scrape ? { prober: 'http', http } : { prober: 'tcp', tcp: { ...common, tls: true } }];
    }),
  );
  const config = join(lab.folder, `blackbox-${credential}-${gzip}.yaml`);
  writeFileSync(config, JSON.stringify({ modules }));
  const { port, close } = await reservePort();
  const child = spawn(await exporter(), [`--config.file=${config}`, `--web.listen-address=127.0.0.1:${port}`], {
    stdio: 'ignore',
  });
  process.once('exit', () => child.kill());
  await until('blackbox_exporter listens', () =>
    fetch(`http://127.0.0.1:${port}/-/healthy`).then((reply) => reply.text()),
  );

  const probe = async ({ port: to, scrape }: Stand['greetings'][number], index: number): Promise<boolean> => {
    const target = scrape ? `https://127.0.0.1:${to}/metrics` : `127.0.0.1:${to}`;
    const reply = await fetch(`http://127.0.0.1:${port}/probe?module=probe${index}&target=${target}`, {
      headers: { 'accept-encoding': 'identity' },
    });
    return /^probe_success 1/m.test(await reply.text());
  };
  return {
    async run(times) {
      const [cpu, began] = [cpuOf(child.pid as number), performance.now()];
      let last = true;
      for (let round = 0; round < times; round++) last &&= (await Promise.all(greetings.map(probe))).every(Boolean);
      return { cpu: (cpuOf(child.pid as number) - cpu) / times, wall: (performance.now() - began) / times, last };
    },
    needsWarmUp: false,
    stop() {
      child.kill();
      void close();
    },
  };
}
