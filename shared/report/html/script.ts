/** The page is complete without this. It adds the filter, and opens what a link or a printer needs. */
export const SCRIPT = `
const all = (selector) => [...document.querySelectorAll(selector)];
const clusters = all('.cluster');
const tiles = all('.tiles a');
const [words, status, shown] = ['words', 'status', 'shown'].map((id) => document.getElementById(id));

if (words) {
  const texts = clusters.map((one) => (one.firstElementChild.textContent + ' ' + one.dataset.words).toLowerCase());
  const filter = () => {
    const wanted = words.value.toLowerCase().split(/\\s+/);
    clusters.forEach((cluster, index) => {
      const matches = wanted.every((word) => texts[index].includes(word));
      cluster.hidden = tiles[index].hidden = !matches || (status.value !== '' && status.value !== cluster.dataset.status);
    });
    shown.value = clusters.filter(({ hidden }) => !hidden).length + ' of ' + clusters.length + ' shown';
  };
  words.closest('search').hidden = false;
  words.addEventListener('input', filter);
  status.addEventListener('input', filter);
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === words) return;
    event.preventDefault();
    words.focus();
  });
  filter();
}

const openLinked = () => {
  const cluster = document.getElementById(location.hash.slice(1));
  if (clusters.includes(cluster)) cluster.open = true;
};
addEventListener('hashchange', openLinked);
openLinked();

let opened = [];
addEventListener('beforeprint', () => {
  const visible = clusters.filter(({ hidden }) => !hidden);
  const matters = (one) => visible.length <= 20 || one.dataset.status !== 'compliant';
  opened = [...visible.filter(matters), ...all('#open details')].filter((one) => !one.open);
  for (const one of opened) one.open = true;
});
addEventListener('afterprint', () => {
  for (const one of opened) one.open = false;
});
`;
