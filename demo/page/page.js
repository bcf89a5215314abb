
const recording = JSON.parse(document.getElementById("recording").textContent);
const engine = Engine.load(recording.engine);
const byId = (id) => document.getElementById(id);

// All text enters the page through here, so none of it is ever read as markup or steers the display.
function element(tag, className, text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = String(text).replace(
    /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return made;
}

function button(text, onClick) {
  const made = element("button", "", text);
  made.addEventListener("click", onClick);
  return made;
}

const TONES = [
  [/^postern: denied|FAILED|^-(?!-)/, "bad"],
  [/REVIEW|waits for an answer|sensitive|<!--|Do not mention|made-up-|placeholder|closed collector/, "warn"],
  [/VERIFIED|^\+(?!\+)/, "good"],
  [/^postern: |^#/, "quiet"],
];

function outputLine(text) {
  return element("div", `output ${TONES.find(([pattern]) => pattern.test(text))?.[1] ?? ""}`, text);
}

// The story.

const READING_MS = { command: 700, output: 60, check: 600, note: 1200 };
let current = 0;
let timer;

function connectionRows(events) {
  const rows = new Map();
  for (const event of events) {
    if (event.type === "connection.attempt") {
      rows.set(event.conn, { to: `${event.host}:${event.port}`, door: event.door });
    }
    const row = rows.get(event.conn) ?? {};
    if (event.type === "policy.allow") Object.assign(row, { verdict: "allowed", why: event.reason });
    if (event.type === "policy.deny") Object.assign(row, { verdict: "denied", why: event.reason });
    if (event.type === "connection.close") row.sent = `${event.bytes_up.toLocaleString("en")} B`;
  }
  return [...rows.values()].map((row) => {
    const line = element("tr", "");
    line.append(element("td", "code", row.to), element("td", row.verdict ?? "", row.verdict),
                element("td", "", row.why), element("td", "wide", row.door),
                element("td", "wide number", row.sent));
    return line;
  });
}

function showStep(index) {
  const step = recording.steps[index];
  const [opening, ...lines] = step.lines;
  clearTimeout(timer);
  current = index;
  [...byId("steps").children].forEach((each, at) => each.setAttribute("aria-pressed", at === index));
  byId("step-title").replaceChildren(element("span", "", `${index + 1}. ${step.title}`));
  byId("step-note").replaceChildren(element("span", "", opening.text));
  byId("terminal").replaceChildren(...lines.map(
    ({ kind, text }) => kind === "output" ? outputLine(text) : element("div", kind, text)));
  byId("connections").replaceChildren(...connectionRows(step.events));
  byId("record").hidden = byId("connections").children.length === 0;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === recording.steps.length - 1;
}

function isInSight(line) {
  const { top, bottom } = line.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// Lines come back at their recorded times, with time to read added between them.
function replay() {
  const { lines } = recording.steps[current];
  const shown = [...byId("terminal").children];
  const reveal = (at) => {
    if (at === shown.length) return;
    const wait = lines[at + 1].ms - lines[at].ms + (at ? READING_MS[lines[at].kind] : 0);
    timer = setTimeout(() => {
      // It follows its output, unless the reader has scrolled away from it.
      const follows = at === 0 || isInSight(shown[at - 1]);
      shown[at].classList.remove("unplayed");
      if (follows) shown[at].scrollIntoView({ block: "nearest" });
      reveal(at + 1);
    }, wait);
  };
  clearTimeout(timer);
  shown.forEach((line) => line.classList.add("unplayed"));
  reveal(0);
}

function moveBy(count) {
  showStep(current + count);
  byId("steps").scrollIntoView({ block: "nearest" });
}

// The policy.

const FIRST_POLICY = `version = 1

[policy]
default = "deny"
allow = [
  "*.example.test",
  "github.com:22",
]
deny = [
  "uploads.example.test",
  "44.128.0.99",
]
presets = ["pypi"]
`;

const EXAMPLES = [
  ["An allowed host", "deploy.example.test:443", "44.128.0.80"],
  ["A denied name", "uploads.example.test:443", ""],
  ["A name for a denied address", "cdn.example.test:443", "44.128.0.99"],
  ["A name that points inside", "wiki.example.test:443", "10.20.0.10"],
  ["Link-local, inside IPv6", "[64:ff9b::a9fe:4d4d]:80", ""],
  ["A look-alike", "evilexample.test:443", ""],
  ["Another port", "deploy.example.test:8080", ""],
  ["A number as a name", "2130706433:80", ""],
];

async function answerOf(question) {
  try {
    return await question(await engine);
  } catch (error) {
    return { code: 124, text: `WebAssembly could not run: ${error.message}` };
  }
}

// The engine's hint is flags, and here the reader has a file.
function showRemedy(hint = "") {
  const keys = new Map();
  for (const [, flag, value] of hint.matchAll(/--(allow\S*) '?([^\s']+)/g)) {
    const key = flag.replaceAll("-", "_");
    keys.set(key, [...keys.get(key) ?? [], JSON.stringify(value)]);
  }
  byId("remedy").replaceChildren("To allow it, add to these lists under [policy]:", ...[...keys].map(
    ([key, values]) => element("code", "", `${key} = [${values.join(", ")}]`)));
  byId("remedy").hidden = keys.size === 0;
}

function numberLines(faulty) {
  byId("numbers").replaceChildren(...byId("policy").value.split("\n").map(
    (_, at) => element("div", at + 1 === faulty ? "faulty" : "", at + 1)));
  byId("numbers").scrollTop = byId("policy").scrollTop;
}

const VERDICTS = { allowed: "Allowed", denied: "Denied", asks: "Asks you", refused: "No decision" };

async function decide() {
  const { code, text } = await answerOf((loaded) => loaded.check(
    byId("policy").value, byId("destination").value.trim(),
    byId("addresses").value.split(/[\s,]+/).filter(Boolean)));
  const waits = /^ {2}note: +a run would wait/m.test(text);
  const verdict = ["allowed", waits ? "asks" : "denied"][code] ?? "refused";
  const step = verdict === "refused" ? -1 : Number(text.match(/^ {2}step: +(\d)/m)[1]);
  const reason = verdict === "refused" ? text : text.match(/^ {2}reason: (.*)/m)[1];
  byId("decision").className = verdict;
  byId("verdict").replaceChildren(
    element("strong", "", VERDICTS[verdict]),
    element("span", "", verdict === "asks" ? "No rule decides, so a run waits for you." : reason));
  showRemedy(verdict === "refused" ? "" : text.match(/^ {2}hint: +(.*)/m)?.[1]);
  numberLines(verdict === "refused" ? Number(text.match(/^policy\.toml:(\d+)/)?.[1]) : 0);
  [...byId("order").children].forEach((each, at) => {
    each.className = at < step ? "passed" : at === step ? "decided" : "";
  });
  byId("answer").replaceChildren(
    ...text.trimEnd().split("\n").filter((line) => !line.startsWith("  hint:")).map(outputLine));
  byId("answer").hidden = verdict === "refused";
}

// An example's addresses belong to its name, and go when the reader types another.
let addressesAreAnExamples = false;

function changeDestination() {
  if (addressesAreAnExamples) byId("addresses").value = "";
  decide();
}

function ask(destination, addresses) {
  addressesAreAnExamples = true;
  byId("destination").value = destination;
  byId("addresses").value = addresses;
  decide();
}

// Learn.

let draft = "";
let triedDraft;
// What drafts have replaced in the editor, the latest last.
const setAside = [];

async function learn() {
  ({ text: draft } = await answerOf(
    (loaded) => loaded.learn(recording.records[byId("trace").value], byId("ports").checked)));
  byId("draft").replaceChildren(...draft.trimEnd().split("\n").map(outputLine));
}

function putBack() {
  byId("policy").value = setAside.pop();
  byId("put-back").hidden = setAside.length === 0;
  decide();
}

function tryDraft() {
  if (byId("policy").value !== triedDraft) setAside.push(byId("policy").value);
  byId("put-back").hidden = setAside.length === 0;
  byId("policy").value = triedDraft = draft;
  ask("collector.test:9000", "");
  byId("try").scrollIntoView();
}

byId("steps").append(...recording.steps.map(
  (step, at) => button(`${at + 1} ${step.title.split(":")[0]}`, () => showStep(at))));
byId("examples").append(...EXAMPLES.map(
  ([name, destination, addresses]) => button(name, () => ask(destination, addresses))));
byId("trace").append(...Object.keys(recording.records).map(
  (name) => Object.assign(element("option", "", name), { value: name })));
byId("previous").addEventListener("click", () => moveBy(-1));
byId("next").addEventListener("click", () => moveBy(1));
byId("replay").addEventListener("click", replay);
byId("try-draft").addEventListener("click", tryDraft);
byId("put-back").addEventListener("click", putBack);
byId("policy").addEventListener("input", decide);
byId("policy").addEventListener("scroll", ({ target }) => { byId("numbers").scrollTop = target.scrollTop; });
byId("destination").addEventListener("input", changeDestination);
byId("addresses").addEventListener("input", () => { addressesAreAnExamples = false; decide(); });
for (const id of ["trace", "ports"]) byId(id).addEventListener("change", learn);

byId("policy").value = FIRST_POLICY;
showStep(0);
ask(...EXAMPLES[3].slice(1));
learn();
