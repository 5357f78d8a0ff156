"""Making a Preset of a pod, with an account of what a canary cannot reproduce."""
