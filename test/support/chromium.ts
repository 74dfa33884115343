import { afterAll, afterEach, beforeAll, beforeEach } from '@jest/globals';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Starts the machine's own Chromium, headless. */
function launchChromium(): Promise<Browser> {
  const onPath = (process.env.PATH ?? '').split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM_PATH || onPath.find((path) => existsSync(path));
  if (executablePath === undefined) {
    throw new Error('This test needs Chromium. Install it (`apt-get install chromium`), or set CHROMIUM_PATH.');
  }
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** The running test's own page. */
export let page: Page;
/** Its script errors, CSP violations and failed loads. */
export let complaints: string[];

let browser: Browser;
beforeAll(async () => void (browser = await launchChromium()));
afterAll(() => browser?.close());
beforeEach(async () => {
  page = await browser.newPage();
  complaints = [];
  page.on('pageerror', ({ message }) => complaints.push(message));
  page.on('console', (line) => line.type() === 'error' && complaints.push(line.text()));
});
afterEach(() => page?.close());

export const region = (name: string) => page.getByRole('region', { name, exact: true });
export const shows = (name: string, text: string | RegExp) => region(name).getByText(text).first().waitFor();
export const rows = () => region('Breakers').getByRole('link');
export const itemOf = (name: string, hasText: string | RegExp) =>
  region(name).getByRole('listitem').filter({ hasText });

/** Presses a control, and returns what its dialog says. */
export async function ask(control: string, within = region('Chosen breaker')): Promise<string> {
  await within.getByRole('button', { name: control }).click();
  return page.getByRole('dialog').innerText();
}

export function answer(button: string): Promise<void> {
  return page.getByRole('dialog').getByRole('button', { name: button }).click();
}

export async function press(control: string, within = region('Chosen breaker')): Promise<void> {
  await ask(control, within);
  await answer(control);
}
