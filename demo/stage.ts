import { writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { styleText } from 'node:util';
import { stringify } from 'yaml';
import type { Status } from '../shared/model/result.ts';
import { renderMessage } from '../shared/notify/text/message.ts';
import { openStore } from '../shared/store/open.ts';
import { type Lab, until } from '../test/lab/index.ts';
import { launch } from '../test/lab/process.ts';

export interface Stage {
  say(text: string): void;
  /** Checks until the cluster has this status, then shows the table and any alert that was raised. */
  show(text: string, status: Status): Promise<void>;
  /** Runs `rotawatch ca` until it exits with this code, then shows what it printed. */
  gate(text: string, args: string[], code: number): Promise<void>;
  report(): Promise<void>;
}

const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const REPORT = 'rotawatch-demo.html';
const coloured = process.stdout.isTTY && !process.env.NO_COLOR;
const styled = (style: 'bold' | 'dim', text: string): string => (coloured ? styleText(style, text) : text);

export function stageOn(lab: Lab, cover?: string[]): Stage {
  const began = new Date().toISOString();
  const state = join(lab.folder, 'state.db');
  const cluster = { name: 'demo', kubeconfig: lab.kubeconfig, cover, labels: { team: 'platform' } };
  // Seconds instead of minutes. The rest is as on a real cluster.
  const config = { grace: '12s', state, rules: { 'client-rejected': { clearsAfter: '8s' } }, clusters: [cluster] };
  writeFileSync(join(lab.folder, 'rotawatch.yaml'), stringify(config));

  async function run(...args: string[]) {
    const env = { ...process.env, ...(coloured && { FORCE_COLOR: '1' }) };
    const { code, stdout, stderr } = await launch([process.execPath, CLI, ...args], { cwd: lab.folder, env }).exited;
    if (code === 2) throw new Error(stderr);
    return { code, stdout };
  }
  const rotawatch = async (...args: string[]): Promise<string> => (await run(...args)).stdout;

  let shown = 0;
  async function showAlerts(): Promise<void> {
    const store = await openStore({ file: state }, { readOnly: true });
    const rows = await store.outbox().finally(() => store.close());
    for (const row of rows.slice(shown)) {
      const { subject, body } = renderMessage(row);
      say('This is the email that SNS would deliver:');
      console.log(`Subject: ${subject}\n\n${body.trimEnd()}`.replace(/^/gm, styled('dim', '  | ')));
    }
    shown = rows.length;
  }

  function say(text: string): void {
    console.log(`\n${styled('bold', `== ${text}`)}`);
  }

  return {
    say,
    async show(text, status) {
      say(text);
      const reached = async (): Promise<boolean> => {
        const [result] = JSON.parse(await rotawatch('check', '--format', 'json')).clusters;
        return result.status === status && result.unknown.length === 0;
      };
      await until(`the cluster is ${status}`, reached, { intervalMs: status === 'violation' ? 5000 : 1500 });
      console.log(`${styled('dim', '$ rotawatch check')}\n${(await rotawatch('check')).trimEnd()}`);
      await showAlerts();
    },
    async gate(text, args, code) {
      say(text);
      // The configuration names its own kubeconfig, and a context takes the place of its clusters.
      const context = args.includes('--kubeconfig') ? ['--all-contexts'] : [];
      const exited = async () => {
        const ran = await run('ca', ...args, ...context);
        return ran.code === code && ran.stdout;
      };
      const printed = await until(`rotawatch ca exits ${code}`, exited, { intervalMs: 1500 });
      const typed = ['$ rotawatch ca', ...args.map((word) => basename(word)), ...context].join(' ');
      console.log(`${styled('dim', typed)}\n${String(printed).trimEnd()}`);
    },
    async report() {
      await rotawatch('report', '--since', began, '--format', 'html', '--output', resolve(REPORT));
      say(`Open ${REPORT} to see it as a timeline.`);
    },
  };
}
