import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import axe from 'axe-core';
import { printable } from '../../../shared/model/text.ts';
import { DAY } from '../../../shared/model/time.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';
import { CHROMIUM, launchBrowser } from './browser.ts';
import { atRisk, unrenewed } from './forecast-records.ts';
import { EXPIRED, FINISHED, messy, PODS, STALE } from './messy.ts';
import { busy, crowded, healthy, incidentC, NASTY, NOW, nasty, reportOf } from './records.ts';

(CHROMIUM || process.env.CI ? describe : describe.skip)('in Chromium, if it is installed', () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  let server: Awaited<ReturnType<typeof listen>>;
  let html = '';

  beforeAll(async () => {
    server = await listen(createServer((_request, reply) => reply.setHeader('content-type', 'text/html').end(html)));
    browser = await launchBrowser();
  });
  afterAll(() => Promise.all([browser?.close(), server.close()]));

  async function open(records, { silences = [], change = (page) => page, ...options } = {}) {
    html = change(renderHtml(await reportOf(records, { silences })));
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
    const happened = [];
    page.on('console', (message) => happened.push(message.text()));
    page.on('pageerror', (error) => happened.push(error.message));
    page.on('request', (request) => request.isNavigationRequest() || happened.push(request.url()));
    await page.goto(`http://${LOOPBACK}:${server.port}/`);
    return { page, happened };
  }

  test('an hour of incident C in twenty days fills much of its chart, and the first screen has its remedy, without scripts', async () => {
    const { page } = await open([healthy('dev'), incidentC('prod')], { javaScriptEnabled: false });
    expect(await page.locator('h1').innerText()).toContain('1 of 2 clusters is in violation');
    expect(await page.locator('#c0 .endings div').allInnerTexts()).toEqual(['', '✓ current', '✕ STALE', '✕ STALE']);
    expect(await page.locator('#c0 figcaption strong').innerText()).toBe('2 of 3 replicas stale past grace');
    const bar = await page.locator('#c0 g.overdue .hatch').last().boundingBox();
    expect(bar.width).toBeGreaterThan(300);
    const remedy = await page.locator('#open pre').boundingBox();
    expect(remedy.y + remedy.height).toBeLessThan(900);
  });

  const SCREENS = [
    { width: 1280, height: 720 },
    { width: 390, height: 844 },
  ];

  test.each(SCREENS)(
    'at %j the calendar has each day under its weekday, and a risk opens to its cure',
    async (viewport) => {
      const { page } = await open([atRisk('prod', [unrenewed('shop/tls', 10)])], { viewport });
      const left = async (selector: string) => (await page.locator(selector).first().boundingBox()).x;
      // 11 April 2030 is a Thursday, and 30 June a Sunday.
      expect(await page.locator('.calendar caption').allInnerTexts()).toEqual(['April 2030', 'May 2030', 'June 2030']);
      expect(await left('.calendar td.risk')).toBe(await left('.calendar th:text-is("Th")'));
      expect(await left('.calendar td.ends')).toBe(await left('.calendar table:last-child th:text-is("Su")'));
      expect(await page.locator('.calendar td.ends').getAttribute('title')).toBe(
        '2030-06-30: 1 certificate ending, such as api',
      );
      await page.locator('.risk-item summary').click();
      expect(await page.locator('.risk-item p').innerText()).toBe('Renew it.');
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(viewport.width);
      await page.evaluate(axe.source);
      expect((await page.evaluate(() => globalThis.axe.run())).violations).toEqual([]);
    },
  );

  test.each(SCREENS)('at %j the worst findings of the fleet lead, and a click shows the remedy', async (viewport) => {
    const { page } = await open([healthy('dev'), messy('eu'), messy('us')], { viewport, javaScriptEnabled: false });
    const cards = page.locator('#open .finding');
    const urgencies = ['critical', 'warning', 'pending', 'silenced'].flatMap((urgency) => [urgency, urgency]);
    expect(await cards.locator('.badge').allInnerTexts()).toEqual(urgencies);
    expect(await cards.nth(1).innerText()).toMatch(new RegExp(`${EXPIRED}.*certificate-expired · us`, 's'));
    const second = await cards.nth(1).boundingBox();
    expect(second.y + second.height).toBeLessThan(viewport.height);

    await cards.first().locator('summary').click();
    const remedy = await cards.first().getByText('Repair the issuer.').boundingBox();
    expect(remedy.y + remedy.height).toBeLessThan(viewport.height);
    expect(await cards.first().getByRole('link').getAttribute('href')).toBe('#c0');
  });

  test("a cluster's open incident is drawn above those that new pods have ended", async () => {
    const { page } = await open([messy('prod')]);
    const titles = await page.locator('#c0 :is(figure h4, .title)').allInnerTexts();
    expect(titles.map((title) => title.split(' ')[0])).toEqual([
      STALE,
      'Finished',
      ...FINISHED.map((app) => `checkout/${app}-service-tls`),
    ]);
  });

  test('with nothing open, the page says so, and names a cluster whose checks have stopped', async () => {
    const lead = async (records) => (await open(records)).page.locator('#open').innerText();
    expect(await lead([healthy('dev')])).toBe('No finding was open at the last check');
    expect(await lead([healthy('dev'), healthy('stopped', { now: NOW - DAY })])).toContain(
      'More may be wrong in stopped',
    );
  });

  test.each(SCREENS)('at %j a chart shows where names differ, and nothing covers them', async (viewport) => {
    const unrelated = ['production', 'staging'].map(
      (stage) => `${stage}-${'settlement-reconciliation-'.repeat(2)}${stage}`,
    );
    const { page } = await open([messy('a'), messy('b', { pods: unrelated })], { viewport });
    const chartOf = (id) => page.locator(`#${id} figure`).first();
    const labels = await chartOf('c0').locator('.holders:visible .replica').allInnerTexts();
    expect(labels).toEqual(viewport.width > 1100 ? PODS : PODS.map((pod) => pod.replace('external-secrets', '…')));
    for (const pod of unrelated) expect(await chartOf('c1').innerText()).toContain(pod);
    const overflowing = await page.evaluate(`[...document.querySelectorAll('.holders div')]
      .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.textContent)`);
    expect(overflowing).toEqual([]);
  });

  test.each([1280, 1101, 390])('at %d px no cell breaks inside a word, or leaves the page', async (width) => {
    const { page } = await open([messy('prod')], { viewport: { width, height: 800 } });
    const { words, broken } = await page.evaluate(`(() => {
      const result = { words: 0, broken: [] };
      const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
      while (texts.nextNode()) {
        const node = texts.currentNode;
        if (!node.parentElement.closest('td, th')) continue;
        for (const { 0: word, index } of node.data.matchAll(/\\w+/g)) {
          const range = new Range();
          range.setStart(node, index);
          range.setEnd(node, index + word.length);
          result.words++;
          if (range.getClientRects().length > 1) result.broken.push(word);
        }
      }
      return result;
    })()`);
    expect(await page.locator('table').last().innerText()).toMatch(
      /renewer: cert-manager.*negotiated TLSv1\.2 TLS_ECDHE/s,
    );
    expect(words).toBeGreaterThan(300);
    expect(broken).toEqual([]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width);
  });

  test('text from a cluster stays text, and the page loads nothing', async () => {
    const { cluster, silence } = nasty();
    const { page, happened } = await open([cluster], { silences: [silence] });
    expect(await page.locator('h3').textContent()).toBe(printable(NASTY));
    expect(await page.locator('.restart title').textContent()).toContain(printable(NASTY));
    expect(await page.locator('img, script').count()).toBe(1);
    expect(happened).toEqual([]);
  });

  test("a script that is not the page's own does not run", async () => {
    const change = (page) => page.replace('<main>', '<main><script>document.title = "ran"</script>');
    const { page, happened } = await open([healthy('dev')], { change });
    expect(await page.title()).toBe('rotawatch: 1 cluster is compliant');
    expect(happened.join()).toContain('Content Security Policy');
  });

  test('axe finds no fault of accessibility', async () => {
    const { page } = await open([
      incidentC('prod'),
      messy('eu'),
      healthy('stopped', { now: NOW - DAY }),
      healthy('dev'),
    ]);
    await page.locator('#open summary').first().click();
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate('axe.run()');
    expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`)).toEqual([]);
  });

  test("at a phone's width nothing is clipped, and a chart takes the whole width", async () => {
    const { page } = await open([crowded('a-cluster-with-a-rather-long-name.eu-central-1'), healthy('dev')], {
      viewport: { width: 360, height: 740 },
    });
    const overflowing =
      await page.evaluate(`[...document.querySelectorAll('h1, h3, h4, caption, td, dd, dt, pre, .chart > svg')]
      .filter((one) => one.getBoundingClientRect().right > 360 || (one.tagName !== 'svg' && one.scrollWidth > one.clientWidth + 1))
      .map((one) => one.outerHTML.slice(0, 80))`);
    expect(overflowing).toEqual([]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    expect((await page.locator('#c0 .chart > svg').first().boundingBox()).width).toBeGreaterThan(290);
    expect(await page.locator('#c0 .endings .overdue').first().isVisible()).toBe(true);
  });

  test('of many rotations, the last few and a late one are drawn', async () => {
    const { page } = await open([busy('prod', 200, { late: 50 })]);
    expect(await page.locator('figcaption').innerText()).toContain('200 rotations: 1 late, 199 in time · 8 drawn');
    expect(await page.locator('g.overdue').count()).toBe(3);
  });

  test('a thousand clusters can be filtered and opened by keyboard, and print only the trouble in full', async () => {
    const fleet = Array.from({ length: 1000 }, (_, index) =>
      (index % 200 === 7 ? incidentC : healthy)(`edge-${index}`, { labels: { team: `t${index}x` } }),
    );
    const { page, happened } = await open(fleet);
    const opened = () => page.evaluate('document.querySelectorAll(".cluster[open]").length');
    expect(await page.locator('#c0 h3').innerText()).toBe('edge-207');
    expect(await opened()).toBe(3);
    await page.evaluate('dispatchEvent(new Event("beforeprint"))');
    expect(await opened()).toBe(5);
    await page.evaluate('dispatchEvent(new Event("afterprint"))');

    await page.keyboard.press('/');
    await page.keyboard.insertText('team=t512x');
    expect(await page.locator('#shown').innerText()).toBe('1 of 1000 shown');
    for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    expect(await page.locator('.cluster[open]:not([hidden]) h3').allInnerTexts()).toEqual(['edge-512']);
    expect(happened).toEqual([]);
  });
});
