interface Certificate {
  usage: string;
  expected: object | null;
  served: { sampled?: boolean }[];
  proof?: string;
}

interface State {
  view: { certificates: Certificate[]; internalCertificates?: Certificate[]; unknown: object[] };
}

/** Stands until the next check. A result did not say which certificate an unknown replica hid, so none is then proven. */
export function addProofs({ view }: State): void {
  const proofOf = ({ usage, expected, served }: Certificate): string => {
    if (served.length === 0) return usage === 'client' ? 'stored' : 'unseen';
    if (view.unknown.length > 0 || served.some(({ sampled }) => sampled)) return 'sampled';
    return expected ? 'proven' : 'seen';
  };
  for (const each of [...view.certificates, ...(view.internalCertificates ?? [])]) each.proof = proofOf(each);
}
