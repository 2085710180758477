const form = document.querySelector("form");

function filter() {
  const words = form.elements.words.value.toLowerCase().split(/\s+/);
  const kinds = [...form.querySelectorAll(":checked")].map((box) => box.value);
  let shown = 0;
  for (const article of document.querySelectorAll("article")) {
    const text = article.textContent.toLowerCase();
    article.hidden = !kinds.includes(article.dataset.kind) || !words.every((word) => text.includes(word));
    shown += !article.hidden;
  }
  document.querySelector("#no-match").hidden = shown > 0;
}

form?.addEventListener("input", filter);
form?.addEventListener("submit", (event) => event.preventDefault());
