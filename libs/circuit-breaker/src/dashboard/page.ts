export const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#d9480f"/>' +
  '<path d="M2 11h3l6-6M11 11h3" fill="none" stroke="#fff" stroke-width="1.8" stroke-linecap="round"/></svg>';

/** Links are relative, so the page need not know of a global prefix or a proxy's. `path` was checked to be plain. */
export function pageAt(path: string, hasTrailingSlash: boolean): string {
  const base = hasTrailingSlash ? '.' : `./${path.split('/').at(-1)}`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Circuit breakers</title>
    <link rel="icon" href="${base}/icon.svg">
    <link rel="stylesheet" href="${base}/app.css">
    <script defer src="${base}/app.js"></script>
  </head>
  <body><noscript>This page needs JavaScript. Its data is at ${base}/api/breakers.</noscript></body>
</html>
`;
}
