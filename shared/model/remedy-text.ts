import type { Command, Remedy } from './remedy.ts';
import { printable, shellWord } from './text.ts';

/** One line for a POSIX shell. */
export function commandLine(command: Command): string {
  return command.map((word) => (typeof word === 'string' ? shellWord(word) : printable(word.shell))).join(' ');
}

/** One line with no prompt in it, so that no part looks like a command, wherever the line is wrapped. */
export function proseLine(text: string): string {
  return printable(text).replace(/\$(?=\s)/g, '\\x24');
}

/** A line for each step. Only commands start with `prompt`. */
export function remedyLines(remedy: Remedy, prompt = '$ '): string[] {
  return remedy.map((step) => (typeof step === 'string' ? proseLine(step).trim() : prompt + commandLine(step)));
}

export function remedyText(remedy: Remedy): string {
  return remedyLines(remedy).join('\n');
}

/** A cluster as the JSON formats show it, where each remedy is one string. */
export function withRemedyTexts<C extends { findings: readonly { remedy: Remedy }[] }>(cluster: C) {
  const findings = cluster.findings.map((finding) => ({ ...finding, remedy: remedyText(finding.remedy) }));
  return { ...cluster, findings };
}
