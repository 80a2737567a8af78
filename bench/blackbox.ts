import { execFileSync, spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { reservePort } from '../test/lab/ports.ts';
import { program } from '../test/lab/programs.ts';
import { until } from '../test/lab/wait.ts';
import { cpuOf } from './measure.ts';
import type { Stand } from './stand.ts';
import type { Worker } from './worker.ts';

export interface NamedSocket {
  address: string;
  /** The name to ask for, if any. */
  serverName?: string;
}

interface Probe {
  module: string;
  target: string;
}

/** More than a control plane has, so that all of its probes run at once. */
const PROBES_AT_ONCE = 48;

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
  const probes = greetings.map(({ port, scrape }, index) => ({
    module: `probe${index}`,
    target: scrape ? `https://127.0.0.1:${port}/metrics` : `127.0.0.1:${port}`,
  }));
  return startExporter(config, modules, probes);
}

/** blackbox_exporter making one handshake with each socket. */
export function startBlackboxHandshakes(folder: string, sockets: readonly NamedSocket[]): Promise<Worker> {
  const moduleOf = ({ serverName }: NamedSocket): string => serverName ?? 'no-name';
  const modules = sockets.map((socket) => {
    const tls_config = { server_name: socket.serverName, insecure_skip_verify: true };
    return [moduleOf(socket), { prober: 'tcp', tcp: { preferred_ip_protocol: 'ip4', tls: true, tls_config } }];
  });
  const probes = sockets.map((socket) => ({ module: moduleOf(socket), target: socket.address }));
  return startExporter(join(folder, 'blackbox-handshakes.yaml'), Object.fromEntries(modules), probes);
}

async function startExporter(config: string, modules: object, probes: readonly Probe[]): Promise<Worker> {
  writeFileSync(config, JSON.stringify({ modules }));
  const { port, close } = await reservePort();
  const child = spawn(await exporter(), [`--config.file=${config}`, `--web.listen-address=127.0.0.1:${port}`], {
    stdio: 'ignore',
  });
  process.once('exit', () => child.kill());
  await until('blackbox_exporter listens', () =>
    fetch(`http://127.0.0.1:${port}/-/healthy`).then((reply) => reply.text()),
  );

  const probe = async ({ module, target }: Probe): Promise<boolean> => {
    const reply = await fetch(`http://127.0.0.1:${port}/probe?module=${module}&target=${target}`, {
      headers: { 'accept-encoding': 'identity' },
    });
    return /^probe_success 1/m.test(await reply.text());
  };
  return {
    pid: child.pid as number,
    async run(times) {
      const [cpu, began] = [cpuOf(child.pid as number), performance.now()];
      let last = true;
      for (let round = 0; round < times; round++)
        last &&= (await pLimit(PROBES_AT_ONCE).map(probes, probe)).every(Boolean);
      return { cpu: (cpuOf(child.pid as number) - cpu) / times, wall: (performance.now() - began) / times, last };
    },
    needsWarmUp: false,
    stop() {
      child.kill();
      void close();
    },
  };
}
