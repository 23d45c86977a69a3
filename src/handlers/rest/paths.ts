/** Every route that takes and returns JSON. It imports nothing, so that a client carries none of the server. */
export const PATHS = {
  send: 'POST /sessions/:session/messages',
  delegate: 'POST /delegations',
  tasks: 'GET /tasks',
  wait: 'POST /tasks/wait',
  task: 'GET /tasks/:task_id',
  steer: 'POST /tasks/:task_id/messages',
  reply: 'POST /tasks/:task_id/reply',
  cancel: 'POST /tasks/:task_id/cancel',
  diff: 'GET /tasks/:task_id/diff',
  apply: 'POST /tasks/:task_id/apply',
  undo: 'POST /tasks/:task_id/undo',
  discard: 'POST /tasks/:task_id/discard',
  history: 'GET /history',
  pastTask: 'GET /history/:task_id',
  ask: 'POST /tasks/:task_id/questions',
  answer: 'POST /tasks/:task_id/answer',
  activity: 'GET /tasks/:task_id/activity',
  report: 'POST /tasks/:task_id/activity',
  recent: 'GET /activity',
  usage: 'GET /usage',
  workers: 'GET /workers',
  spawn: 'POST /workers',
  stop: 'DELETE /workers/:session',
  sessions: 'GET /sessions',
  session: 'GET /sessions/:session/status',
  clear: 'POST /sessions/:session/clear',
  focus: 'POST /sessions/:session/focus',
  agents: 'GET /agents',
  tiers: 'GET /tiers',
  reload: 'POST /config/reload',
  inbox: 'GET /inbox',
  link: 'POST /ui/links',
} as const;

export type RouteName = keyof typeof PATHS;

export const methodAndPath = (name: RouteName): [string, string] => PATHS[name].split(' ') as [string, string];
