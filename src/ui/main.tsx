/*! Bundles Preact (MIT, Jason Miller) and eventsource-parser (MIT, Espen Hovlandsdal). */
import { render } from 'preact';
import { createClient } from '../client.ts';
import { App, SignedOut } from './app.tsx';

const url = new URL('.', location.href).href;

/** The token is kept for this tab and port alone. A cookie would go to every server on the same host. */
async function signIn(): Promise<string | null> {
  const code = location.hash.slice(1);
  if (code) {
    history.replaceState(null, '', location.pathname);
    const response = await fetch(`${url}ui/sessions`, { method: 'POST', headers: { authorization: `Bearer ${code}` } });
    if (response.ok) sessionStorage.setItem(url, (await response.json()).token);
  }
  return sessionStorage.getItem(url);
}

// A new link that is pasted into this tab changes only the fragment.
addEventListener('hashchange', () => location.reload());
const token = await signIn().catch(() => null);
render(token ? <App client={createClient({ url, token })} /> : <SignedOut />, document.body);
