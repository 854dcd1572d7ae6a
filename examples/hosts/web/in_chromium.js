// Opens the page, waits until it animates, lengthens the string, and prints the state after each step.
//   node in_chromium.js URL STEPS ANGLE MOMENTUM
import { chromium } from "playwright-core";

const [url, ...numbers] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
try {
  const page = await browser.newPage({ viewport: { width: 820, height: 500 } });
  page.on("pageerror", (error) => console.error(error));
  await page.goto(url);
  await page.getByText(/step \d/).waitFor({ timeout: 300_000 });
  await page.getByLabel("Length").fill("1.4");
  await page.getByText(/length 1.4, step \d{3}/).waitFor({ timeout: 300_000 });
  await page.screenshot({ path: "page.png" });
  const path = await page.evaluate(async ([steps, ...start]) => {
    window.requestAnimationFrame = () => {}; // Stop the animation: a session runs one step at a time.
    await new Promise((resolve) => setTimeout(resolve, 200));
    const { advance } = await import("./pendulum.js");
    const states = [start];
    while (states.length <= steps) states.push(await advance(states.at(-1), 0.1, 1.4));
    return states.slice(1);
  }, numbers.map(Number));
  console.log(path.join("\n"));
} finally {
  await browser.close();
}
