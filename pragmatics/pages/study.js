// The experiment. Its items are in index.html. Edit the wording here, for consent, payment or another language.
"use strict";

const study = JSON.parse(document.getElementById("study").textContent);
const query = new URLSearchParams(location.search);
const participant =
  ["participant", "PROLIFIC_PID", "workerId", "id"].map((name) => query.get(name)).find(Boolean) ??
  `anonymous-${Math.random().toString(36).slice(2, 10)}`;
const lists = study.systems.length;
const hash = [...participant].reduce((total, letter) => (total * 31 + letter.codePointAt(0)) % 1000003, 0);
const list = (/^\d+$/.test(query.get("list") ?? "") ? Number(query.get("list")) : hash) % lists;

const COLUMNS = [
  "participant", "list", "trial", "task", "experiment", "system", "pair_id", "target_scene", "distractor_scene",
  "n_differences", "caption", "target_position", "chosen_position", "chose_target", "fluency", "rt", "trials",
];
const responses = [];
const jsPsych = initJsPsych({ show_progress_bar: true, on_finish: finish });
const shuffle = (items) => jsPsych.randomization.shuffle(items);
const escapeHtml = (text) => String(text).replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);

function csvCell(value) {
  let text = String(value ?? "");
  if (/^'*[=+\-@\t\r]/.test(text)) text = `'${text}`; // A spreadsheet would run it as a formula.
  return `"${text.replaceAll('"', '""')}"`;
}

function screen(html) {
  return { type: jsPsychHtmlButtonResponse, stimulus: `<div class="prose">${html}</div>`, choices: ["Continue"] };
}

function fields(item) {
  const system = study.systems[(item.pair_id + list) % lists];
  const { experiment, pair_id, n_differences, worlds } = item;
  const scenes = { target_scene: worlds[0], distractor_scene: worlds.slice(1).join("|") };
  return { experiment, system, pair_id, n_differences, caption: item.captions[system], ...scenes };
}

// `order` holds the places of `worlds` as they are shown. Positions in the CSV count from 1.
function choice(worlds, order, target, record) {
  const side = worlds.length > 4 ? "170px" : "min(300px, 26vw)";
  return {
    type: jsPsychHtmlButtonResponse,
    stimulus: `<p>Which one is meant?</p><p class="caption">${escapeHtml(record.caption)}</p>`,
    choices: order.map((place) => String(worlds[place])),
    button_layout: "flex",
    button_html: (number, position) => {
      const { picture, text } = study.referents[number];
      const shown = picture ? `<img src="${escapeHtml(picture)}" alt="Option ${position + 1}">` : `<span>${escapeHtml(text)}</span>`;
      return `<button class="referent" style="--side: ${side}">${shown}</button>`;
    },
    on_finish: ({ response, rt }) => {
      const chose_target = Number(response === target);
      responses.push({ ...record, target_position: target + 1, chosen_position: response + 1, chose_target, rt });
    },
  };
}

function listenerTrial(item) {
  const order = shuffle([...item.worlds.keys()]);
  return choice(item.worlds, order, order.indexOf(0), { task: "listener", ...fields(item) });
}

function attentionCheck(worlds, number) {
  const [word, target] = number % 2 ? ["first", 0] : ["last", worlds.length - 1];
  const caption = `To show that you are reading, choose the ${word} one.`;
  return choice(worlds, [...worlds.keys()], target, { task: "attention", experiment: "attention", system: "attention", caption });
}

function fluencyTrial(item) {
  const record = { task: "fluency", ...fields(item) };
  return {
    type: jsPsychHtmlButtonResponse,
    stimulus: `<p>How natural is this language?</p><p class="caption">${escapeHtml(record.caption)}</p>`,
    choices: ["1: nonsense", "2", "3", "4", "5: perfectly natural"],
    on_finish: ({ response, rt }) => responses.push({ ...record, fluency: response + 1, rt }),
  };
}

async function finish() {
  const rows = responses.map((row, trial) => ({ ...row, participant, list, trial, trials: responses.length }));
  const lines = [COLUMNS.join(","), ...rows.map((row) => COLUMNS.map((name) => csvCell(row[name])).join(","))];
  const csv = `\ufeff${lines.join("\r\n")}\r\n`;
  jsPsych.getDisplayElement().innerHTML =
    '<h2>Thank you</h2><p id="status">Please download your responses, and send the file to the researcher.</p>' +
    '<a id="download" class="jspsych-btn">Download my responses</a>';
  const link = document.getElementById("download");
  link.href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  link.download = `responses-${participant.replace(/[^\w-]/g, "_")}.csv`;
  if (!study.postTo) return;
  const status = document.getElementById("status");
  status.textContent = "Sending your responses...";
  const request = { method: "POST", headers: { "Content-Type": "text/plain" }, body: csv, signal: AbortSignal.timeout(30000) };
  const sent = await fetch(study.postTo, request).then((reply) => reply.ok, () => false);
  status.textContent = sent
    ? "Your responses have been sent. You may close this page."
    : "Your responses could not be sent. Please download them, and send the file to the researcher.";
}

const choices = shuffle(study.items).map(listenerTrial);
study.checks.forEach((worlds, number) => {
  choices.splice(Math.ceil((choices.length * (number + 1)) / (study.checks.length + 1)), 0, attentionCheck(worlds, number));
});
jsPsych.pluginAPI.preloadImages(Object.values(study.referents).flatMap(({ picture }) => picture ?? []));
document.getElementById("loading").remove();
jsPsych.run([
  screen(
    "<h2>Which one is it?</h2><p>In the first part you will read a description and see some options. Click the one " +
      "that the description means. If you cannot tell, make your best guess.</p><p>The descriptions were written by " +
      "computer programs, and some may be odd.</p>",
  ),
  ...choices,
  screen("<h2>Second part</h2><p>Now rate only the language of each description, from 1 (nonsense) to 5 (perfectly natural).</p>"),
  ...shuffle(study.items).map(fluencyTrial),
]);
