/*! Bundles Preact (MIT, Jason Miller), eventsource-parser (MIT, Espen Hovlandsdal) and jsdiff (BSD-3-Clause, Kevin Decker). */
import { render } from 'preact';
import { App, SignedOut } from './app.tsx';
import { connect } from './connection.ts';
import { Daemon } from './live.ts';

const url = new URL('.', location.href).href;

/** The token is kept for this tab and port alone. A cookie would go to every server on the same host. */
async function signIn(): Promise<string | null> {
  const code = location.hash.slice(1);
  if (code) {
    history.replaceState(null, '', location.pathname + location.search);
    const response = await fetch(`${url}ui/sessions`, { method: 'POST', headers: { authorization: `Bearer ${code}` } });
    if (response.ok) sessionStorage.setItem(url, (await response.json()).token);
  }
  return sessionStorage.getItem(url);
}

// A new link that is pasted into this tab changes only the fragment.
addEventListener('hashchange', () => location.reload());
const token = await signIn().catch(() => null);
render(
  token ? (
    <Daemon.Provider value={connect(url, token)}>
      <App />
    </Daemon.Provider>
  ) : (
    <SignedOut />
  ),
  document.body,
);
