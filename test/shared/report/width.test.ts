import { expect, test } from '@jest/globals';
import wrapAnsi from 'wrap-ansi';
import { wrap } from '../../../shared/report/terminal/width.ts';

test.each([
  'etcd-client (control-plane, stored), stored in openshift-config/etcd-client and a b c',
  'a bb ccc dddd eeeee dddd ccc bb a',
  'two  spaces between words',
  '証明書 の 更新 is late',
])('"%s" is wrapped as wrap-ansi does it, at every width', (text) => {
  for (let width = 2; width < 90; width++) {
    expect(wrap(text, width)).toEqual(wrapAnsi(text, width, { hard: true }).split('\n'));
  }
});
