/** Formats 1 and 2 ended a cluster's origin with its configuration's file. Format 1 knew no more of its owner. */
const FILE_IN_ORIGIN = / of ((?:\/|[A-Za-z]:\\|\\\\).*)$/s;

interface Entry {
  origin: string;
  /** In format 2, `path` had the links among its folders resolved, and `link` was the path as given, if it differed. */
  owner?: { file?: { path: string; link?: string } };
}

/** A record stays with its file, whose path as given is its id until the configuration names one. */
export function moveFileToOwner(entry: Entry): void {
  const { file, ...address } = entry.owner ?? {};
  const path = file?.link ?? file?.path ?? FILE_IN_ORIGIN.exec(entry.origin)?.[1];
  entry.origin = entry.origin.replace(FILE_IN_ORIGIN, '');
  if (path !== undefined) Object.assign(entry, { owner: { ...address, file: path } });
}

export function removeFileFromOrigin({ identity }: { identity: { origin: string } }): void {
  identity.origin = identity.origin.replace(FILE_IN_ORIGIN, '');
}
