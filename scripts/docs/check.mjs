// Compiles the manual's examples and follows its links. Name pages to check only those.
import { existsSync, readdirSync } from 'node:fs';
import { exampleProblems } from './examples.mjs';
import { linkProblems } from './links.mjs';
import { readPage } from './page.mjs';

function wholeManual() {
  const topics = readdirSync('docs').filter((name) => name.endsWith('.md'));
  const others = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', 'sample-app/README.md'];
  return [...others, ...topics.map((name) => `docs/${name}`)];
}

const paths = process.argv.length > 2 ? process.argv.slice(2) : wholeManual();
const pages = paths.filter(existsSync).map(readPage);
const examples = pages.flatMap((page) => page.examples);
const problems = [
  ...paths.filter((path) => !existsSync(path)).map((page) => ({ page, line: 1, message: 'This page is missing.' })),
  ...exampleProblems(examples),
  ...pages.flatMap(linkProblems),
];

for (const { page, line, message } of problems) console.error(`${page}:${line}: ${message}`);
console.log(`Pages: ${pages.length}. Examples: ${examples.length}. Problems: ${problems.length}.`);
process.exitCode = problems.length === 0 ? 0 : 1;
