// Taps everything that the page sends to its speakers. window.__sound() returns what was heard since its last call.
(() => {
  const WINDOW = 8192;
  const taps = new Map();
  const connect = AudioNode.prototype.connect;
  const disconnect = AudioNode.prototype.disconnect;
  let heard = [];

  function tap(context) {
    if (!taps.has(context)) {
      taps.set(context, new AnalyserNode(context, { fftSize: WINDOW, smoothingTimeConstant: 0 }));
      if (taps.size === 1) setInterval(sample, 40);
    }
    return taps.get(context);
  }

  const isSpeaker = (node) => node instanceof AudioDestinationNode && node.context instanceof AudioContext;

  AudioNode.prototype.connect = function (target, ...rest) {
    if (isSpeaker(target)) connect.call(this, tap(target.context), rest[0] ?? 0);
    return connect.call(this, target, ...rest);
  };
  AudioNode.prototype.disconnect = function (...given) {
    const result = disconnect.apply(this, given);
    if (isSpeaker(given[0])) disconnect.call(this, tap(given[0].context));
    return result;
  };

  // An element that is routed through Web Audio is heard there, or not at all.
  const routed = new WeakSet();
  const route = AudioContext.prototype.createMediaElementSource;
  AudioContext.prototype.createMediaElementSource = function (element) {
    routed.add(element);
    return route.call(this, element);
  };

  const tracks = new WeakMap(); // an element's track ends with each playing
  function tapElement(element) {
    if (tracks.get(element)?.readyState === "live" || routed.has(element)) return;
    const stream = element.captureStream();
    if (!stream.getAudioTracks().length) return;
    tracks.set(element, stream.getAudioTracks()[0]);
    const context = new AudioContext();
    const volume = new GainNode(context);
    const follow = () => (volume.gain.value = element.muted ? 0 : element.volume);
    follow();
    element.addEventListener("volumechange", follow);
    connect.call(connect.call(context.createMediaStreamSource(stream), volume), tap(context));
  }
  const play = HTMLMediaElement.prototype.play;
  HTMLMediaElement.prototype.play = function () {
    this.addEventListener("playing", () => tapElement(this), { once: true });
    return play.call(this);
  };
  addEventListener("playing", (event) => tapElement(event.target), true);

  // The pitch is the lowest peak within 12 dB of the strongest, so that a bright tone gives its fundamental.
  function pitch(analyser) {
    const bins = new Float32Array(WINDOW / 2);
    analyser.getFloatFrequencyData(bins);
    const floor = Math.max(...bins.subarray(3)) - 12;
    for (let i = 3; i < bins.length - 1; i++) {
      const [before, here, after] = bins.subarray(i - 1, i + 2);
      if (here >= floor && here >= before && here > after) {
        return ((i + (0.5 * (before - after)) / (before - 2 * here + after)) * analyser.context.sampleRate) / WINDOW;
      }
    }
    return 0;
  }

  function sample() {
    const wave = new Float32Array(WINDOW);
    for (const [context, analyser] of taps) {
      if (context.state !== "running") continue;
      analyser.getFloatTimeDomainData(wave);
      const level = Math.sqrt(wave.reduce((sum, value) => sum + value * value, 0) / WINDOW);
      if (level > 0 && heard.length < 10000) heard.push([level, pitch(analyser) || 0]);
    }
  }

  window.__sound = () => {
    sample();
    return heard.splice(0);
  };
})();
