/** Plays stems in step, each through a gain of its own. Nothing loads until the first play. */
export class Transport {
  #addresses;
  #seconds;
  #context;
  #loading;
  #faders = [];
  #gains = [];
  #playing = [];
  #position = 0;
  #startedAt = 0;
  running = false;

  constructor(addresses, seconds) {
    [this.#addresses, this.#seconds] = [addresses, seconds];
  }

  get time() {
    const elapsed = this.#playing.length ? this.#context.currentTime - this.#startedAt : 0;
    return Math.min(this.#position + Math.max(elapsed, 0), this.#seconds);
  }

  set gains(gains) {
    this.#gains = gains;
    // Over a few milliseconds, or it would click.
    this.#faders.forEach(({ gain }, n) =>
      gain.setTargetAtTime(gains[n], this.#context.currentTime, 0.005)
    );
  }

  async play() {
    this.running = true;
    const buffers = await (this.#loading ??= this.#load());
    if (!this.running || this.#playing.length) return;
    if (this.#position >= this.#seconds) this.#position = 0;
    this.#startedAt = this.#context.currentTime + 0.03; // so that all start on one sample
    this.#playing = buffers.map((buffer, n) => {
      const source = new AudioBufferSourceNode(this.#context, { buffer });
      source.connect(this.#faders[n]);
      source.start(this.#startedAt, this.#position);
      return source;
    });
  }

  pause() {
    [this.#position, this.running] = [this.time, false];
    for (const source of this.#playing.splice(0)) source.stop();
  }

  seek(time) {
    const resume = this.running;
    this.pause();
    this.#position = time;
    if (resume) this.play().catch(() => this.pause());
  }

  close() {
    this.pause();
    this.#context?.close();
  }

  #load() {
    const context = this.#context = new AudioContext();
    this.#faders = this.#gains.map((gain) => new GainNode(context, { gain }));
    for (const fader of this.#faders) fader.connect(context.destination);
    return Promise.all(this.#addresses.map(async (address) => {
      const response = await fetch(address);
      if (!response.ok) throw new Error("The server no longer has these stems. Run again.");
      return context.decodeAudioData(await response.arrayBuffer());
    }));
  }
}
