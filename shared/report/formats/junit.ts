import { markup } from './markup.ts';

export interface TestCase {
  name: string;
  /** Absent when it passed. */
  outcome?: { kind: 'failure' | 'error' | 'skipped'; message: string; details?: string[] };
}

export interface TestSuite {
  name: string;
  /** RFC 3339. */
  at: string;
  properties?: Record<string, string>;
  cases: TestCase[];
}

const count = (cases: TestCase[], kind: string): number => cases.filter(({ outcome }) => outcome?.kind === kind).length;

const totals = (cases: TestCase[]) =>
  markup`tests="${cases.length}" failures="${count(cases, 'failure')}" errors="${count(cases, 'error')}"`;

function testCase(suite: string, { name, outcome }: TestCase) {
  const details = outcome?.details?.map((line) => markup`${line}\n`);
  const inside = outcome && markup`<${outcome.kind} message="${outcome.message}">${details}</${outcome.kind}>`;
  return markup`<testcase classname="${suite}" name="${name}" time="0">${inside}</testcase>\n`;
}

const propertyList = (properties: Record<string, string>) =>
  markup`<properties>${Object.entries(properties).map(([name, value]) => markup`<property name="${name}" value="${value}"/>`)}</properties>\n`;

export function renderJunit(suites: TestSuite[]): string {
  const body = suites.map(
    ({ name, at, properties, cases }) =>
      markup`<testsuite name="${name}" timestamp="${at.slice(0, 19)}" ${totals(cases)} skipped="${count(cases, 'skipped')}" time="0">
        ${properties && propertyList(properties)}${cases.map((one) => testCase(name, one))}</testsuite>\n`,
  );
  return markup`<?xml version="1.0" encoding="UTF-8"?>
    <testsuites name="rotawatch" ${totals(suites.flatMap(({ cases }) => cases))}>
    ${body}</testsuites>\n`.source;
}
