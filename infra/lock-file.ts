import { existsSync, writeFileSync } from 'node:fs';
import { format, parse } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { fileFailure, readBounded } from '../shared/input/file.ts';
import type { Config } from '../shared/model/config.ts';
import { InputError } from '../shared/model/errors.ts';
import { byText } from '../shared/model/text.ts';
import { type EksRoleStacks, placeEksGrants, roleKey } from './eks-grants.ts';

const lockSchema = z.strictObject({ eksRoleStacks: z.record(z.string(), z.string()) });

/** rotawatch.lock.json for rotawatch.yaml. */
export function lockFileOf(configPath: string): string {
  const { dir, name } = parse(configPath);
  return format({ dir, name, ext: '.lock.json' });
}

/**
 * Records which stack makes each generated EKS role, so that a later edit of the configuration does not move it.
 * The record of a role that is no longer used is kept, since its stack may still be deployed.
 */
export function updateLockFile(path: string, config: Config): EksRoleStacks {
  const recorded = existsSync(path) ? readLockFile(path) : {};
  const generated = placeEksGrants(config, recorded).filter(({ assumedBy }) => assumedBy.length > 0);
  const current = new Map([
    ...Object.entries(recorded),
    ...generated.map((each) => [roleKey(each), each.roleStack] as const),
  ]);
  const eksRoleStacks = Object.fromEntries([...current].sort(([a], [b]) => byText(a, b)));
  if (isDeepStrictEqual(eksRoleStacks, recorded)) return recorded;

  for (const [role, stack] of Object.entries(recorded).filter(([role, stack]) => eksRoleStacks[role] !== stack)) {
    throw new InputError(
      `The role ${role} belongs to the stack ${stack}, which the configuration no longer has. ` +
        `Destroy that stack, and then remove the role's line from ${path}.`,
    );
  }
  try {
    writeFileSync(path, `${JSON.stringify({ eksRoleStacks }, undefined, 2)}\n`);
    console.error(
      `rotawatch: wrote ${path}, which keeps each EKS role in its stack. Commit it with the configuration.`,
    );
  } catch (error) {
    console.error(`rotawatch: cannot write ${path}, which keeps each EKS role in its stack: ${fileFailure(error)}`);
  }
  return eksRoleStacks;
}

function readLockFile(path: string): EksRoleStacks {
  const text = new TextDecoder().decode(readBounded(path, 'the lock file'));
  try {
    return lockSchema.parse(JSON.parse(text)).eksRoleStacks;
  } catch {
    throw new InputError(`${path} is not of the form {"eksRoleStacks": {"ACCOUNT/ROLE": "STACK"}}. Restore it.`);
  }
}
