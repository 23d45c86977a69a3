# Copy this to bridged.yaml in your project, edit it, and run `bridged init` to approve it.
# docs/configuration.md has every key.
guard:
  allowlist: [gateway.example] # the hosts that workers may call; loopback is always allowed

mcp:
  answers: brief # the lead reads a short text, in place of JSON

default_tier: coder

tiers:
  coder:
    description: Writes and fixes code.
    agent: claude # or codex, opencode, builtin or custom
    base_url: https://gateway.example
    token_env: GATEWAY_TOKEN # the variable that holds the gateway's token
    model: some-coder
    context_tokens: 131072
    # api: chat # if the gateway has only Chat Completions
    price: { input: 0.3, output: 1.2 } # dollars a million tokens
    budget: { task_usd: 1, day_usd: 5 }
    allow_commands: [[npm, test]] # these run without asking you
    # permissions: auto # in its place, on Linux: the worker asks nothing, in a sandbox
    deny_read: [".env*"]
    delegates_to: [reader]
    isolation: worktree # the worker edits a copy
    base: working # which has your uncommitted work
    apply: true # its change is put in your folder once it has passed
    setup: [npm, ci] # `bridged doctor --check` tries this and the check
    verify:
      command: [npm, test]
      max_revisions: 2
      protect: [test/, "*.snap"] # a change to these is never applied automatically

  reader:
    description: Answers questions about the code.
    agent: builtin
    base_url: http://127.0.0.1:11434/v1 # a local server that speaks OpenAI's Chat Completions
    model: some-small-model
    context_tokens: 32768
    permissions: read_only
    requires_citations: true # its answer comes with the lines that back it, read by bridged
    deny_read: [".env*"]
    requires_context: true
    max_turns: 20

  remote:
    description: A program of your own that polls /inbox.
    host: attached
