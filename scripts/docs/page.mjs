import GithubSlugger from 'github-slugger';
import MarkdownIt from 'markdown-it';
import { readFileSync } from 'node:fs';

const markdown = new MarkdownIt({ html: true });

/** A Markdown page's TypeScript examples and links, each with its line, and the anchors that GitHub gives it. */
export function readPage(path) {
  const page = { path, examples: [], links: [], anchors: new Set() };
  const slugger = new GithubSlugger();
  const tokens = markdown.parse(readFileSync(path, 'utf8'), {});
  let line = 1;
  for (const [index, token] of tokens.entries()) {
    // A table's cells have no line of their own, so they keep their row's.
    if (token.map) line = token.map[0] + 1;
    if (token.type === 'fence' && /^(ts|typescript)\b/i.test(token.info.trim())) {
      page.examples.push({ page: path, line: line + 1, code: token.content });
    }
    if (token.type === 'heading_open') {
      page.anchors.add(slugger.slug(tokens[index + 1].children.map(({ content }) => content).join('')));
    }
    for (const part of token.children ?? [token]) {
      if (part.type.endsWith('break')) line++;
      for (const target of targetsOf(part)) page.links.push({ line, target });
    }
  }
  return page;
}

function targetsOf(token) {
  if (token.type === 'link_open') return [token.attrGet('href')];
  if (token.type === 'image') return [token.attrGet('src')];
  if (!token.type.startsWith('html_')) return [];
  return Array.from(token.content.matchAll(/\b(?:href|src|srcset)="([^"]+)"/g), ([, target]) => target);
}
