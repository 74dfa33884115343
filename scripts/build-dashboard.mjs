// Bundles the dashboard's page into a module of two strings. Imported like any other source file, it needs no path to
// be found from either build, from the source, or from an app's own bundle.
import { buildSync } from 'esbuild';
import { readFileSync, writeFileSync } from 'node:fs';

const DASHBOARD = 'libs/circuit-breaker/src/dashboard';
const BUNDLED = ['preact', 'uplot'];

const notices = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`);

function bundle(entry) {
  const { outputFiles } = buildSync({
    entryPoints: [`${DASHBOARD}/browser/${entry}`],
    banner: { js: `/*! Includes:\n\n${notices.join('\n')}*/`, css: '/*! Includes uPlot: see the notice in app.js. */' },
    bundle: true,
    minify: true,
    target: 'es2022',
    write: false,
  });
  return JSON.stringify(outputFiles[0].text);
}

// The annotations keep the text out of the .d.ts files.
writeFileSync(
  `${DASHBOARD}/assets.generated.ts`,
  `// Made from browser/ by \`npm run build:dashboard\`.
export const SCRIPT: string = ${bundle('main.tsx')};
export const STYLES: string = ${bundle('styles/index.css')};
`,
);
