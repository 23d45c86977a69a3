import { Hono } from 'hono';
import type { Core } from '../core/ports/core.ts';
import { redeemLink } from '../core/services/ui-tokens.ts';
import { bearerToken } from './access.ts';

export type PageFiles = Record<'html' | 'script' | 'style', string>;

const HEADERS = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'no-referrer',
  'Cache-Control': 'no-cache',
};

const FILES = [
  ['/ui', 'html', 'text/html'],
  ['/ui/app.js', 'script', 'text/javascript'],
  ['/ui/style.css', 'style', 'text/css'],
] as const;

/** The files hold no data, so they need no token. */
export function pageRoutes(core: Core, ownerHash: string, files: () => Promise<PageFiles>): Hono {
  const routes = new Hono()
    .get('/ui/', (c) => c.redirect('../ui'))
    .post('/ui/sessions', async (c) => c.json({ token: await redeemLink(core, ownerHash, bearerToken(c) ?? '') }, 201));
  for (const [path, name, type] of FILES)
    routes.get(path, async (c) =>
      c.body((await files())[name], 200, { ...HEADERS, 'Content-Type': `${type}; charset=utf-8` }),
    );
  return routes;
}
