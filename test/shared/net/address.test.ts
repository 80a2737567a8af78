import { expect, test } from '@jest/globals';
import { refusalToDial } from '../../../shared/net/address.ts';

const refusals = (host: string, port = 6443) =>
  [false, true].map((clusterIsLoopback) => refusalToDial({ host, port }, clusterIsLoopback));

test.each(['10.0.0.5', '192.0.2.11', '100.64.0.1', '169.253.255.255', 'fd12::1', '2001:db8::1', '::ffff:10.0.0.5'])(
  '%s may be dialled',
  (host) => expect(refusals(host)).toEqual([undefined, undefined]),
);

test.each(['127.0.0.1', '127.9.9.9', '::1', '0:0:0:0:0:0:0:1', '::ffff:127.0.0.1', '::ffff:7f00:1'])(
  '%s only if the cluster is on loopback too',
  (host) => expect(refusals(host)).toEqual([expect.stringContaining('loopback'), undefined]),
);

test.each(
  Object.entries({
    'link-local': [
      '169.254.169.254',
      '169.254.170.2',
      'fe80::1',
      'FEBF::1',
      'fd00:ec2::254',
      '::ffff:169.254.169.254',
      '::ffff:a9fe:a9fe',
      '64:ff9b::a9fe:a9fe',
      '100.100.100.200',
      '168.63.129.16',
    ],
    'one host': ['0.0.0.0', '::', '::ffff:0.0.0.0', '::127.0.0.1', '224.0.0.1', '255.255.255.255', 'ff02::1'],
    'not an IP address': [
      'localhost',
      'node.test',
      '',
      '2130706433',
      '0x7f.1',
      '0177.0.0.1',
      '127.1',
      '[::1]',
      'fe80::1%eth0',
      '10.0.0.5 ',
    ],
  }).flatMap(([why, hosts]) => hosts.map((host) => [host, why])),
)('"%s" is never dialled', (host, why) => expect(refusals(host)).toEqual(Array(2).fill(expect.stringContaining(why))));

test.each([0, -1, 65_536, 1.5, Number.NaN])('nor is port %d', (port) =>
  expect(refusals('10.0.0.5', port)).toEqual(Array(2).fill('its port is not valid')),
);
