const BASE = location.pathname.replace(/\/$/, '');
const REFRESH_MS = 1500;
const PATIENCE_MS = 4000;
const MESSAGE_MS = 10000;
const SOURCES = { HEADER: 'stated by the provider', CONFIGURED: 'configured', LEARNED: 'learned from refusals' };

const nameOf = (scope) => `${scope.provider}/${scope.account}/${scope.model}`;
const titleOf = ({ provider, account, model }) => `${model === '-' ? 'Calls with no model' : model} at ${provider}${account === '-' ? '' : `, key ${account}`}`;
const orderScopes = inOrderSeen(nameOf);
const orderTenants = inOrderSeen((each) => each.tenant);
const orderCapacity = inOrderSeen((each) => nameOf(each.scope));

let now = 0;
let csrf = null;
let answeredAt = null;
let timer;
let messageTimer;
let latest = 0;
const until = (time) => span(Math.max(0, new Date(time) - now) / 1000);

function tell(text) {
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => say('message', ''), MESSAGE_MS);
  say('message', text);
}

/** Spring Security takes either the token that it gives a form, or the one in its cookie. */
async function write(action, target) {
  const cookie = document.cookie.match(/(?:^|; )XSRF-TOKEN=([^;]+)/);
  const post = (token) => fetch(`${BASE}/${action}`, {
    method: 'POST', headers: [['Content-Type', 'application/json'], ...(token ? [token] : [])], body: JSON.stringify(target),
  }).catch(() => null);
  let response = await post(csrf?.split(':'));
  if (response?.status === 403 && cookie) response = await post(['X-XSRF-TOKEN', decodeURIComponent(cookie[1])]);
  const message = (await response?.json().catch(() => null))?.message;
  tell(response?.ok ? message : `Could not ${action}: ${message || (response ? `the application answered ${response.status}` : 'no answer')}.`);
  refresh();
}

const button = (label, action, target) => element('button', { onclick: () => write(action, target) }, label);

function limitBar(limit) {
  const left = Math.max(0, limit.remaining);
  return element('label', { className: 'quiet' },
    `${count(left)} left of ${count(limit.limit)} ${words(limit.unit)} in ${span(limit.windowSeconds)}`,
    element('meter', { max: limit.limit, value: left }));
}

function beliefs(scope, limits) {
  const probed = ({ nextTest }) => (nextTest ? `in ${until(nextTest)}` : '');
  const rows = [
    ...limits.map((limit) => [`${count(limit.limit)} ${words(limit.unit)} in ${span(limit.windowSeconds)}, as a ${limit.kind}`, SOURCES[limit.source], limit.evidence, probed(limit)]),
    ...scope.slots.filter((slots) => slots.cap).map((slots) => [`${slots.cap} calls at once; ${slots.running} run now`, SOURCES[slots.source], slots.evidence ?? '', probed(slots)]),
    ...(scope.pause ? [['No call gets through', '', scope.pause.evidence, probed(scope.pause)]] : []),
  ];
  const attempts = scope.recentAttempts.slice(0, 6)
    .map((each) => [clock(each.at), String(each.status ?? 'none'), words(each.kind), String(each.attempt), `${each.queueSeconds.toFixed(1)} s`]);
  return element('details', {},
    element('summary', {}, 'What is believed, and why'),
    rows.length ? table(['Belief', 'Source', 'Evidence', 'Next probe'], rows) : element('p', {}, 'No limit has been stated or met.'),
    attempts.length > 0 && table(['Recent attempt', 'Status', 'Meaning', 'Try', 'Waited'], attempts));
}

/** The buttons stand above all that can change its height. */
function scopeCard(scope, status, writable) {
  const { provider, account, model } = scope;
  const limits = scope.limits.filter((limit) => limit.source !== 'RAMP');
  const actions = [['Pause for 5 min', 'pause'], ['Resume', 'resume'], ['Forget what was learned', 'reset']];
  return element('article', { id: `scope ${nameOf(scope)}`, className: `card ${status.old ? 'OLD' : status.state}` },
    element('div', { className: 'title' },
      element('h3', {}, element('span', { className: 'badge' }, status.old ? 'old news' : words(status.state)), titleOf(scope)),
      writable && element('span', { className: 'actions' }, ...actions.map(([label, action]) => button(label, action, { provider, account, model })))),
    element('p', { className: 'sentence' }, status.sentence, status.until && new Date(status.until) > now && ` Back in ${until(status.until)}.`,
      status.remedy && element('span', { className: 'quiet' }, ` ${status.remedy}`)),
    element('div', { className: 'limits' }, ...limits.map(limitBar)),
    beliefs(scope, limits));
}

function poolLines({ report, pooled }) {
  const pools = Map.groupBy(pooled, (name) => name.split('/')[0]);
  const inTrouble = (name) => !report.states[name].old && !['WAITING', 'FINE'].includes(report.states[name].state);
  return [
    ...[...pools].map(([provider, members]) => `Pool of ${provider}: ${members.filter(inTrouble).length} of the ${members.length} members shown are in trouble.`),
    ...report.unusedPools.map((provider) => `The pool of ${provider} is not used: its calls carry no member's key. If the client's key has changed, add it to the pool.`),
  ].map((text) => element('p', {}, text));
}

function pauseLines({ report, writable }) {
  return report.pauses.map(({ provider, account, model, until: end }) => {
    const named = Object.entries({ provider, account, model }).filter(([, name]) => name);
    return element('p', {}, `Paused for ${until(end)} more: ${named.map((pair) => pair.join(' ')).join(', ') || 'everything'}. `,
      writable && button('Resume', 'resume', named.length ? Object.fromEntries(named) : { all: true }));
  });
}

function showSection(id, title, ...content) {
  byId(id).hidden = !content[0];
  patch(byId(id), [element('h2', {}, title), ...content]);
}

function batchTable(batches) {
  const bar = ({ state, total, done, failed }) => (state === 'RUNNING' ? element('progress', total ? { max: total, value: done + failed } : {}) : words(state));
  return table(['Batch', 'Progress', 'Done', 'Failed', 'Running', 'A second', 'Tokens', 'Cost', 'Waits for', 'Ends in'], batches.map((each) => [
    each.name, bar(each), count(each.done) + (each.total ? ` of ${count(each.total)}` : ''), count(each.failed), count(each.running),
    each.perSecond.toFixed(1), count(each.tokens), each.cost ? exact(each.cost) : '', each.waitingFor ?? '', each.expectedEnd ? until(each.expectedEnd) : '']));
}

function tenantTable(tenants) {
  const caps = ({ allowances }) => element('span', {}, ...allowances.map((each) => element('div', {},
    `${exact(each.used)} of ${exact(each.cap)} ${each.unit}${each.used ? `, back at ${dated(each.fullAt)}` : ''}`)), !allowances.length && 'no cap');
  const remedy = (each) => (each.heldByCap || each.allowances.some(({ left }) => !left) ? 'Raise its cap or change its plan. What it has used stays counted.' : '');
  return table(['Tenant', 'Calls waiting', 'For its own cap', 'Used', 'To let it go on'],
    tenants.map((each) => [each.tenant, count(each.waiting), count(each.heldByCap), caps(each), remedy(each)]));
}

async function lookUp(event) {
  event.preventDefault();
  const name = byId('tenant').value.trim();
  const answer = name && await read(`tenant?${new URLSearchParams({ name })}`);
  patch(byId('found'), !name ? [] : [element('p', {}, answer ? `${name}, at ${clock(Date.now())}:` : 'The application does not answer.'), answer && tenantTable([answer.found])]);
}

function observedTable({ observing, observed }, writable) {
  const rows = Object.entries(observed).map(([provider, seen]) => [
    provider, observing.includes(provider) ? 'observe' : 'enforce', ...[seen.calls, seen.refused, seen.foreseen, seen.foreseenWrongly].map(count),
    writable && (observing.includes(provider) ? button('Enforce', 'enforce', { provider }) : button('Observe', 'observe', { provider })),
  ]);
  return rows.length > 0 && table(['Provider', 'Mode now', 'Calls', 'Refused', 'Of those, foreseen', 'Foreseen wrongly', ''], rows);
}

function showCapacity(capacity) {
  const text = capacity.map((each) => each.text).join('\n\n');
  const copy = () => Promise.try(() => navigator.clipboard.writeText(text))
    .then(() => tell('The report is on the clipboard.'), () => tell('The browser does not allow copying here. Select the text instead.'));
  showSection('capacity', 'Capacity, since this instance started', text && element('p', {}, element('button', { onclick: copy }, 'Copy as text')),
    ...capacity.map((each) => element('p', {}, each.text)));
}

const incidentTable = (incidents) => table(['Start', 'End', 'Key and model', 'Cause', 'Calls lost', 'Most waiting'], incidents.map((each) => [
  dated(each.start), each.end ? clock(each.end) : 'goes on', titleOf(each.scope), each.cause, count(each.lost), count(each.mostWaiting)]));

function show(overview) {
  const { report, writable } = overview;
  const { scopes, batches, tenants, incidents } = report;
  now = new Date(overview.now).getTime();
  ({ csrf } = overview);
  say('summary', report.summary.sentence);
  byId('summary').className = report.summary.state;
  patch(byId('scopes'), orderScopes(scopes).map((scope) => scopeCard(scope, report.states[nameOf(scope)], writable)));
  patch(byId('pools'), [...poolLines(overview), ...pauseLines(overview)]);
  say('note', [!scopes.length && (byId('find').value ? 'Nothing matches.' : 'A key and model show here with their first call.'),
    report.matching > scopes.length && `These are the worst ${scopes.length} of ${count(report.matching)}; find the others by name.`,
    !writable && scopes.length && 'To pause, resume and reset here, set management.endpoint.ratelimits.access=unrestricted.'].filter(Boolean).join(' '));
  showSection('batches', 'Batches', batches.length > 0 && batchTable(batches));
  patch(byId('tenants'), [tenants.length > 0 && tenantTable(orderTenants(tenants))]);
  showSection('observed', 'Observe mode', observedTable(report, writable));
  showCapacity(orderCapacity(report.capacity));
  showSection('incidents', 'Incidents', incidents.length > 0 && incidentTable(incidents));
  patch(byId('plot'), ['', ...overview.plotted].map((name) => element('option', { id: `plot ${name}`, value: name }, name || 'all calls')));
  showPlots(byId('plots'), overview.history);
}

const read = (part) => fetch(`${BASE}/${part}`, { headers: { Accept: 'application/json' }, signal: AbortSignal.timeout(PATIENCE_MS) })
  .then((response) => (response.ok ? response.json() : null)).catch(() => null);

async function refresh() {
  clearTimeout(timer);
  const own = ++latest;
  const overview = await read(`overview?${new URLSearchParams({ find: byId('find').value, plot: byId('plot').value })}`);
  if (own !== latest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  answeredAt = overview ? Date.now() : answeredAt;
  say('stale', overview ? '' : `The application does not answer.${answeredAt ? ` These figures are old: from ${clock(answeredAt)}.` : ''} Trying again.`);
  say('store', overview?.storeDegraded ? 'Redis does not answer, so this instance runs on its own share.' : '');
  document.body.classList.toggle('old', !overview);
  if (overview) calmly(() => show(overview));
}

byId('find').oninput = refresh;
byId('plot').onchange = refresh;
byId('lookup').onsubmit = lookUp;
refresh();
