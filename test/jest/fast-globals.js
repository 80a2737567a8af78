import vm from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

/**
 * Jest's Node environment, with an ordinary global object. Jest's own is a proxy behind an interceptor, which makes
 * each use of `Math`, `Object` or `Map` a call into C++. It has no option for this, so `createContext` is replaced
 * while it makes the context.
 */
export default class FastGlobals extends TestEnvironment {
  constructor(...args) {
    const { createContext } = vm;
    vm.createContext = () => createContext(vm.constants.DONT_CONTEXTIFY);
    try {
      super(...args);
    } finally {
      vm.createContext = createContext;
    }
  }
}
