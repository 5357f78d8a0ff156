apiVersion: v2
name: gpuvet
description: Lets a node serve a model only after that model has answered correctly on it
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
