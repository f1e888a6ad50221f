/** Runs a task, one at a time, so that a slow server gets no queue of windows that nobody wants any more. */
export class Loader {
  isBusy = false;

  /** @param {() => Promise<void>} task @param {() => void} onEnd It may start the task again. */
  constructor(task, onEnd) {
    this.task = task;
    this.onEnd = onEnd;
  }

  async start() {
    if (this.isBusy) return;
    this.isBusy = true;
    await this.task();
    this.isBusy = false;
    this.onEnd();
  }
}
