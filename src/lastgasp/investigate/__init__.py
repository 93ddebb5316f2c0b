"""From a crash to a proven fix: experiments on the trial runner, and a diagnosis after each."""
