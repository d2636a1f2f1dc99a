// Starts the page's scripts.

import "./actions.js";
import "./chart.js";
import "./circuit.js";
import "./episode.js";
import "./form.js";
import { address, main, open, setAddress } from "./live.js";
import { play } from "./playback.js";

const playsAtOnce = address.searchParams.has("play");
setAddress({ token: [], play: [] });
// The address of a file has no page to fetch.
if (!main.querySelector("#file")) await open();
if (playsAtOnce) play(0);
