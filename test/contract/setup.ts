// Runs once, before the contract suites: makes the build, and a certificate for localhost that they trust.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export default function setUp(project) {
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
  project.provide('dist', join(project.config.root, 'dist'));
  const folder = mkdtempSync(join(tmpdir(), 'br-tls-'));
  const request =
    'req -x509 -newkey rsa:2048 -nodes -days 2 -keyout privkey.pem -out fullchain.pem -subj /CN=localhost';
  execFileSync('openssl', [...request.split(' '), '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'], {
    cwd: folder,
    stdio: 'pipe',
  });
  process.env.NODE_EXTRA_CA_CERTS = join(folder, 'fullchain.pem');
  return () => rmSync(folder, { recursive: true });
}
