/** One argument, or a piece of shell syntax such as `|` or `$(date)`, which never holds text from a cluster. */
export type Word = string | { shell: string };

/** A program and its arguments, not quoted. */
export type Command = readonly Word[];

/** A line of prose, or a command. */
export type Step = string | Command;

/** What to do about a fault. `remedy-text.ts` turns it into text. */
export type Remedy = readonly Step[];

export const OPERATORS: readonly string[] = ['|', '&&', ';'];

/**
 * The template's own text is split at spaces. A string in `${}` is one argument or part of one, whatever it holds,
 * and never an option. A list in `${}` is taken as it is.
 */
export function command(literals: TemplateStringsArray, ...values: (string | Command)[]): Step {
  const words: Word[] = [];
  let inWord = false;
  const append = (text: string): void => {
    words.push(inWord ? `${words.pop()}${text}` : text);
    inWord = true;
  };
  for (const [index, literal] of literals.entries()) {
    for (const [position, token] of literal.split(' ').entries()) {
      if (position > 0) inWord = false;
      if (OPERATORS.includes(token)) words.push({ shell: token });
      else if (token) append(token);
    }
    const value = values[index] ?? [];
    const previous = words.at(-1);
    if (typeof value !== 'string') words.push(...value);
    else if (inWord || !value.startsWith('-')) append(value);
    else if (typeof previous === 'string' && /^--?[a-z][a-z-]*$/.test(previous)) {
      inWord = true;
      append(`=${value}`);
    } else return `No command is shown, because "${value}" is not a valid name.`;
  }
  return words;
}

/** Puts a sentence at the start of a remedy's first line. */
export function startingWith(sentence: string, remedy: Remedy): Remedy {
  const [first, ...rest] = remedy;
  return typeof first === 'string' ? [`${sentence} ${first}`, ...rest] : [sentence, ...remedy];
}

/** What someone may have to do. */
export type RemedyAction =
  /** Make replicas serve the current certificate. The default is `restart`. */
  | 'reload'
  /** Make a copy follow its source. The default is `reload`. */
  | 'copy'
  /** Get a new certificate. */
  | 'renew'
  /** Replace the root above a signing CA. */
  | 'renew-root'
  /** Make clients accept the current certificate. */
  | 'trust'
  /** Get a certificate with a name that the current one lacks. */
  | 'add-name'
  | 'restart'
  /** Give a component a client certificate that the apiserver accepts. */
  | 'renew-client'
  | 'read-log'
  /** Read the log of the run that ended. */
  | 'read-last-log'
  | 'approve-csrs';

/** What a remedy is to be applied to. */
export interface RemedyTarget {
  replicas: readonly { name: string; node?: string }[];
}

/** One sentence, a whole remedy, or a remedy that depends on the replicas at fault. */
export type RemedyTemplate = string | Remedy | ((target: RemedyTarget) => Remedy);

export type Remedies = Partial<Record<RemedyAction, RemedyTemplate>>;

/** What the discoverers know about repairs. The first of certificate, component and cluster that has one is used. */
export interface RemedyBook {
  /** By the certificate's id. */
  certificates: ReadonlyMap<string, Remedies>;
  components: ReadonlyMap<string, Remedies>;
  cluster: Remedies;
  /** The ids of the certificates without which their replicas still start. */
  notNeededAtStart: ReadonlySet<string>;
}
