import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import axe from 'axe-core';
import { printable } from '../../../shared/model/text.ts';
import { DAY } from '../../../shared/model/time.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';
import { CHROMIUM, launchBrowser } from './browser.ts';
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

  test('an hour of incident C in twenty days fills much of the first screen, in words too, without scripts', async () => {
    const { page } = await open([healthy('dev'), incidentC('prod')], { javaScriptEnabled: false });
    expect(await page.locator('h1').innerText()).toContain('1 of 2 clusters is in violation');
    expect(await page.locator('#c0 .endings div').allInnerTexts()).toEqual(['', '✓ current', '✕ STALE', '✕ STALE']);
    expect(await page.locator('#c0 figcaption strong').innerText()).toBe('2 of 3 replicas stale past grace');
    const bar = await page.locator('#c0 g.overdue .hatch').last().boundingBox();
    expect(bar.width).toBeGreaterThan(300);
    expect(bar.y + bar.height).toBeLessThan(900);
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
    const { page } = await open([incidentC('prod'), healthy('stopped', { now: NOW - DAY }), healthy('dev')]);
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
