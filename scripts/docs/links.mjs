import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readPage } from './page.mjs';

/** Relative links whose file or heading does not exist. Links to other sites are not followed. */
export function linkProblems(page) {
  return page.links.flatMap(({ line, target }) => {
    if (URL.canParse(target) || target.startsWith('//')) return [];
    const [file, anchor] = target.split('#').map(decodeURIComponent);
    const path = file ? join(dirname(page.path), file) : page.path;
    const problem = (why) => [{ page: page.path, line, message: `The link to ${target} is broken: ${why}.` }];
    if (!existsSync(path)) return problem(`${path} does not exist`);
    if (anchor && path.endsWith('.md') && !readPage(path).anchors.has(anchor)) return problem('no such heading');
    return [];
  });
}
