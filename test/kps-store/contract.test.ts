import { defineContractTests } from './contract';

defineContractTests();
