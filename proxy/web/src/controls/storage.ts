// The browser's storage. A frame may be denied it, and then remembers for as long as its page lasts.

type Kept = Pick<Storage, "getItem" | "setItem" | "removeItem" | "clear">;

/** As in the browser's, the items are its own properties. */
class InMemory implements Kept {
  getItem(key: string): string | null {
    return Object.hasOwn(this, key) ? (Reflect.get(this, key) as string) : null;
  }

  setItem(key: string, value: string) {
    Reflect.set(this, key, value);
  }

  removeItem(key: string) {
    Reflect.deleteProperty(this, key);
  }

  clear() {
    for (const key of Object.keys(this)) this.removeItem(key);
  }
}

export const storage = open();
export const outlastsPage = !(storage instanceof InMemory);

function open(): Kept {
  try {
    return localStorage;
  } catch {
    return new InMemory();
  }
}
