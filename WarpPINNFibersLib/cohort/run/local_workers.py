"""Workers on the local machine: persistent child processes that analyse subjects sequentially."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from ...core.errors import InputError
from ...workers.jobs import Job, Worker
from ...workers.process import WorkerProcess
from .task import Outcome, SubjectTask, run_task


@contextmanager
def start_local_workers(
    tasks: Sequence[SubjectTask], python: str, environments: Sequence[dict[str, str]]
) -> Iterator[Callable[[], list[Outcome]]]:
    """Run the tasks in child processes, which are stopped on exit.

    Args:
        tasks: One per subject.
        python: The workers' interpreter.
        environments: Additional environment variables, one mapping per worker.

    Yields:
        A function that assigns tasks to idle workers, and returns the outcomes that have arrived since its previous
        call.
    """
    pending_tasks = deque(tasks)
    workers = [Worker(partial(WorkerProcess, python, environment)) for environment in environments[: len(tasks)]]
    running_jobs: dict[Worker, tuple[SubjectTask, Job]] = {}

    def poll() -> list[Outcome]:
        outcomes = []
        for worker in workers:
            worker.poll()
            if worker in running_jobs and not worker.is_busy:
                outcomes.append(_get_outcome(*running_jobs.pop(worker)))
            if pending_tasks and not worker.is_busy:
                running_jobs[worker] = _submit_task(worker, pending_tasks.popleft())
        return outcomes

    with ExitStack() as exit_stack:
        for worker in workers:
            exit_stack.callback(worker.close)
        yield poll


def _submit_task(worker: Worker, task: SubjectTask) -> tuple[SubjectTask, Job]:
    try:
        job = worker.submit(lambda directory: partial(run_task, task))
    except OSError as error:
        raise InputError(
            f"The system's temporary directory is not writable: {error.strerror}. "
            "Free disk space there and run the batch again; finished subjects are reused."
        ) from None
    worker.poll()
    return task, job


def _get_outcome(task: SubjectTask, job: Job) -> Outcome:
    if isinstance(job.error, OSError):
        raise InputError(f"The workers cannot be started: {job.error.strerror}. Check the `python` argument.")
    return (
        Outcome(task.directory_name, "failed", f"{job.error} Use fewer jobs if it recurs.") if job.error else job.value
    )
