import { AREAS } from '../model/area.ts';
import { NAMESPACE_PATTERN } from '../model/cluster.ts';
import { choice, matching, some, text } from './values.ts';

export const namespacePattern = matching(NAMESPACE_PATTERN, 'the name of a namespace, in which * stands for any text');

/** The keys by which `accept` and `overrides` choose what they apply to. */
export const SELECTOR = {
  area: some(choice(AREAS)).optional().describe('Only in these areas.'),
  namespace: some(namespacePattern).optional().describe('Only in these namespaces. In a name, * stands for any text.'),
  certificate: some(text())
    .optional()
    .describe('Only these certificates, as rotawatch inventory names them. In a name, * stands for any text.'),
};
