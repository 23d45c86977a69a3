// Loaded into a process that is being measured. It answers each message with its memory, once collected, and its CPU time.
process.on('message', (collect) => {
  if (collect) for (const _ of [1, 2]) gc();
  const { user, system } = process.cpuUsage();
  process.send({ ...process.memoryUsage(), cpuMs: (user + system) / 1000 });
});
process.channel?.unref();
