if (!process.versions.bun) throw new Error('These tests are meant to run on Bun. Use `npm run test:bun`.');
