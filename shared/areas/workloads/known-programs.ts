import { asObjectName } from '../../kube/resources/fields.ts';
import type { Pod, PodContainer } from '../../kube/resources/pods.ts';
import { probeOf, type TlsPort } from './tls-ports.ts';

/** The Secret from which a program takes its certificate. */
export interface ProgramSecret {
  name: string;
  /** Without it, each pod makes a certificate of its own. */
  optional: boolean;
}

export interface ProgramPort extends TlsPort {
  secret: ProgramSecret;
}

/** The ports that a container's program is documented to serve TLS on. None if it is another program. */
type Program = (container: PodContainer, pod: Pod) => ProgramPort[];

interface ArgoCdServer {
  /** Tested on the last part of the image's name, so that any registry or mirror will do. */
  image: RegExp;
  command: string;
  port: number;
  secret: ProgramSecret;
  /** The flag and the variable that turn TLS off. */
  plain: [flag: string, variable: string];
}

function argoCd({ image, command, port, secret, plain: [flag, variable] }: ArgoCdServer): Program {
  return (container) => {
    const [repository = ''] = container.image?.split('/').at(-1)?.split(/[:@]/) ?? [];
    if (!image.test(repository)) return [];
    const words = [...(container.command ?? []), ...(container.args ?? [])].flatMap((each) => each.split(/\s+/));
    if (!words.some((word) => word.split('/').at(-1) === command)) return [];
    const isPlain =
      words.some((word) => word === flag || word === `${flag}=true`) ||
      container.env?.some(({ name, value }) => name === variable && value === 'true');
    const [, given = port] = /(?:^| )--port[= ](\d{1,5})\b/.exec(words.join(' ')) ?? [];
    return isPlain ? [] : [{ port: Number(given), secret }];
  };
}

const CLOUDNATIVE_PG_STATUS_PORT = 8000;

/** Its instances run any image of PostgreSQL, so the operator's label tells them. */
const cloudNativePg: Program = ({ name }, pod) => {
  const cluster = asObjectName(pod.metadata.labels?.['cnpg.io/cluster']);
  if (name !== 'postgres' || !cluster) return [];
  const secret = { name: `${cluster}-server`, optional: false };
  // Older operators serve the status without TLS.
  const hasTlsStatus = probeOf(pod, CLOUDNATIVE_PG_STATUS_PORT)?.scheme === 'HTTPS';
  return [
    { port: 5432, starttls: 'postgres', secret },
    ...(hasTlsStatus ? [{ port: CLOUDNATIVE_PG_STATUS_PORT, secret }] : []),
  ];
};

const PROGRAMS: Program[] = [
  argoCd({
    image: /argo-?cd/,
    command: 'argocd-server',
    port: 8080,
    // Without this Secret, its pods share a certificate in `argocd-secret`.
    secret: { name: 'argocd-server-tls', optional: false },
    plain: ['--insecure', 'ARGOCD_SERVER_INSECURE'],
  }),
  argoCd({
    image: /argo-?cd/,
    command: 'argocd-repo-server',
    port: 8081,
    secret: { name: 'argocd-repo-server-tls', optional: true },
    plain: ['--disable-tls', 'ARGOCD_REPO_SERVER_DISABLE_TLS'],
  }),
  argoCd({
    image: /dex/,
    command: 'rundex',
    port: 5556,
    secret: { name: 'argocd-dex-server-tls', optional: true },
    plain: ['--disable-tls', 'ARGOCD_DEX_SERVER_DISABLE_TLS'],
  }),
  cloudNativePg,
];

export function programPortsOf(pod: Pod): ProgramPort[] {
  return pod.spec.containers.flatMap((container) => PROGRAMS.flatMap((program) => program(container, pod)));
}
