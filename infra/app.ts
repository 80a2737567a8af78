import { runRotawatchApp } from './run-app.ts';

runRotawatchApp();
