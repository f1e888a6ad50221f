// Renders pages from a cache of fixed size, making garbage for each: ENTRIES PAGES.
const [entries, pages] = process.argv.slice(2).map(Number);
const cache = Array.from({ length: entries }, (_, id) => ({ id, tags: [id, id + 1] }));

function renderPage(page) {
  const rows = [];
  for (let row = 0; row < 20000; row++) {
    const entry = cache[(page * 7919 + row) % entries];
    rows.push({ title: `row ${entry.id}`, tags: entry.tags.map((tag) => tag + page) });
  }
  return JSON.stringify(rows).length;
}

let size = 0;
for (let page = 0; page < pages; page++) size += renderPage(page);
console.log(size);
