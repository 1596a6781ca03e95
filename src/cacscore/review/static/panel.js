// Shows the scores and the lesions. All text goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function dot(colour) {
  const made = element("i");
  made.style.background = colour ?? "none";
  return made;
}

export function showPanel(state, { onLesion, onChoice }) {
  byId("identity").textContent = Object.entries(state.identity).map((pair) => pair.join(" ")).join("  ·  ");
  for (const id of ["headline", "category", "status"]) byId(id).textContent = state[id];
  for (const id of ["limits", "log"]) byId(id).replaceChildren(...state[id].map((line) => element("li", line)));
  byId("undo").disabled = !state.canUndo;
  byId("next").disabled = !state.lesions.some((lesion) => lesion.doubts.length);

  const header = element("tr", ...["", ...state.columns].map((title) => element("th", title)));
  const rows = state.rows.map((row) => {
    const made = element("tr", element("td", dot(row.colour), row.name), ...row.cells.map((cell) => element("td", cell)));
    made.dataset.key = row.key;
    return made;
  });
  byId("scores").replaceChildren(header, ...rows);

  const lesions = state.lesions.map((lesion) => {
    const made = element("button", dot(lesion.colour), lesion.name, element("em", lesion.doubts.join(", ")), lesion.score);
    made.onclick = () => onLesion(lesion);
    return made;
  });
  byId("lesions").replaceChildren(...(lesions.length ? lesions : ["None"]));

  const choices = state.choices.map((choice) => {
    const made = element("button", ...(choice.colour ? [dot(choice.colour)] : []), `${choice.name} `, element("kbd", choice.key.toUpperCase()));
    made.onclick = () => onChoice(choice);
    return made;
  });
  byId("choices").replaceChildren(...choices);
}
