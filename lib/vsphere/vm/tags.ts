import { z } from "zod";
import { Memo } from "../../spec/memo";
import { decode, ignoreFault, restId, type VsphereClient } from "../client";
import type { Ref } from "../data";
import { failure } from "../failure";
import { OWN_CATEGORY } from "./keys";

/* A tag is an object of vCenter's, in a category. We attach and detach tags, make missing ones, and delete none. */

const TAGGING = "com/vmware/cis/tagging";
const VMS_AT_ONCE = 500;

export interface Tag {
  readonly id: string;
  readonly name: string;
  readonly category: Category;
}

const ids = z.array(z.string());
const categoryFields = z.object({ id: z.string(), name: z.string(), cardinality: z.string() });
const tagFields = z.object({ id: z.string(), name: z.string(), category_id: z.string() });
const attachments = z.array(z.object({ object_id: z.object({ id: z.string() }), tag_ids: ids.nullish() }));

type Category = z.output<typeof categoryFields>;

interface Place {
  readonly name: string;
  readonly categoryName: string;
  /** Unset if it has yet to be made. */
  readonly category?: Category;
}

const fullName = ({ category, name }: Tag): string => `${category.name}/${name}`;

/** Both ways in which a stack may state it. */
export const spellingsOf = (tag: Tag): string[] =>
  tag.name.includes("/") ? [fullName(tag)] : [fullName(tag), tag.name];

/** The one that no other tag has. Records and imported stacks use it. */
export const spellingOf = (tag: Tag): string =>
  tag.category.name === OWN_CATEGORY && !tag.name.includes("/") ? tag.name : fullName(tag);

/** A step names a tag of our own category by its name alone, which could also mean another's. */
export const asStated = (spelling: string, stated: readonly string[] = []): string =>
  stated.find((text) => text === `${OWN_CATEGORY}/${spelling}`) ?? spelling;

/** The one of these that the text means. A name alone means ours before any other category's. */
function tagAmong(tags: readonly Tag[], text: string): Tag | undefined {
  const named = tags.filter((tag) => spellingsOf(tag).includes(text));
  const own = named.find(({ category }) => category.name === OWN_CATEGORY);
  if (own || named.length < 2) return own ?? named[0];
  const choices = named.map((tag) => `"${fullName(tag)}"`).toSorted();
  throw failure(
    "tag-ambiguous",
    `The tag "${text}" could mean ${choices.join(" or ")}.`,
    "State it with its category.",
  );
}

const objectId = ({ $ref: type, id }: Ref): object => ({ type, id });

export class Tags {
  readonly #tags = new Memo<Tag | undefined>();
  readonly #categories = new Memo<Category | undefined>();
  /** By the stack's text. */
  readonly #found = new Memo<Tag | undefined>();
  readonly #places = new Memo<Place>();
  readonly #ensured = new Memo<Tag>();

  constructor(private readonly client: VsphereClient) {}

  /** By the id of each VM's reference. */
  async attachedTo(vms: readonly Ref[]): Promise<Map<string, Tag[]>> {
    const attached = new Map<string, Tag[]>(vms.map(({ id }) => [id, []]));
    for (let start = 0; start < vms.length; start += VMS_AT_ONCE) {
      const body = { object_ids: vms.slice(start, start + VMS_AT_ONCE).map(objectId) };
      const reply = await this.#read("tag-association?~action=list-attached-tags-on-objects", body);
      const tagsOf = async ({
        object_id: vm,
        tag_ids: tagIds,
      }: z.output<typeof attachments>[number]): Promise<unknown> =>
        attached.set(vm.id, await this.#withIds(tagIds));
      await Promise.all(decode(attachments, reply ?? [], "tags").map(tagsOf));
    }
    return attached;
  }

  /** Undefined if it has yet to be made. */
  #find(text: string): Promise<Tag | undefined> {
    return this.#found.get(text, () => this.#search(text));
  }

  /** Where it is, or would be made. A name may have slashes, so a category that exists comes first. */
  placeOf(text: string): Promise<Place> {
    return this.#places.get(text, () => this.#place(text));
  }

  async #place(text: string): Promise<Place> {
    const tag = await this.#find(text);
    if (tag) return { ...tag, categoryName: tag.category.name };
    const all = await this.#allCategories();
    const known = all.filter(({ name }) => text.startsWith(`${name}/`)).map(({ name }) => name.length);
    const slash = known.length > 0 ? Math.max(...known) : text.lastIndexOf("/");
    const categoryName = slash < 0 ? OWN_CATEGORY : text.slice(0, slash);
    return {
      name: text.slice(slash + 1),
      categoryName,
      category: all.find(({ name }) => name === categoryName),
    };
  }

  ensure(text: string): Promise<Tag> {
    return this.#ensured.get(text, async () => (await this.#find(text)) ?? this.#make(text));
  }

  async attach(vm: Ref, { id }: Tag): Promise<void> {
    await this.#associate("attach", id, vm);
  }

  async detach(vm: Ref, spelling: string): Promise<void> {
    const tag = (await this.attachedTo([vm])).get(vm.id)?.find((each) => spellingOf(each) === spelling);
    if (tag) await this.#associate("detach", tag.id, vm);
  }

  #associate(action: string, id: string, vm: Ref): Promise<unknown> {
    const path = `${TAGGING}/tag-association/id:${restId(id)}?~action=${action}`;
    return this.client.rest({ path, body: { object_id: objectId(vm) } });
  }

  /** vCenter finds no tag by its name, so each that may be meant is read. */
  async #search(text: string): Promise<Tag | undefined> {
    if (!text.includes("/")) return tagAmong(await this.#withIds(await this.#list("tag")), text);
    const categories = (await this.#allCategories()).filter(({ name }) => text.startsWith(`${name}/`));
    const lists = categories.map(({ id }) =>
      this.#list(`tag/id:${restId(id)}?~action=list-tags-for-category`, {}),
    );
    return tagAmong(await this.#withIds((await Promise.all(lists)).flat()), text);
  }

  /** Another VM of this run, or another run, may be making the same. */
  async #make(text: string): Promise<Tag> {
    const { name, categoryName: category } = await this.#place(text);
    const findCategory = async (): Promise<string | undefined> =>
      (await this.#allCategories()).find((each) => each.name === category)?.id;
    const kind = { name: category, cardinality: "MULTIPLE", associable_types: [] };
    const categoryId =
      (await findCategory()) ?? (await this.#create("category", kind)) ?? (await findCategory());
    const id = categoryId && (await this.#create("tag", { name, category_id: categoryId }));
    const tag = id ? (await this.#withIds([id]))[0] : await this.#search(text);
    if (tag) return tag;
    const summary = `vCenter says that the tag "${text}" or its category exists, but does not list it.`;
    throw failure("tag-invalid", summary, "Check its capitals, and that this user may read it.");
  }

  /** Undefined if it exists. */
  async #create(kind: "category" | "tag", fields: object): Promise<string | undefined> {
    const body = { create_spec: { ...fields, description: "Made by slotwise" } };
    const made = await this.client
      .rest({ path: `${TAGGING}/${kind}`, body })
      .catch(ignoreFault("already_exists"));
    return decode(z.string().optional(), made, `a new ${kind}`);
  }

  async #allCategories(): Promise<Category[]> {
    return (await Promise.all((await this.#list("category")).map((id) => this.#category(id)))).filter(
      (each) => each !== undefined,
    );
  }

  async #withIds(all: readonly string[] | null | undefined): Promise<Tag[]> {
    const read = async (id: string): Promise<Tag | undefined> => {
      const tag = decode(tagFields.optional(), await this.#one("tag", id), "a tag");
      const category = tag && (await this.#category(tag.category_id));
      return tag && category && { id, name: tag.name, category };
    };
    return (await Promise.all((all ?? []).map((id) => this.#tags.get(id, () => read(id))))).filter(
      (each) => each !== undefined,
    );
  }

  #category(id: string): Promise<Category | undefined> {
    return this.#categories.get(id, async () =>
      decode(categoryFields.optional(), await this.#one("category", id), "a category"),
    );
  }

  /** Undefined for one that has just been deleted, or is hidden from this user. */
  #one(kind: "category" | "tag", id: string): Promise<unknown> {
    return this.#read(`${kind}/id:${restId(id)}`)
      .catch(ignoreFault("NotFound"))
      .catch(ignoreFault("NoPermission"));
  }

  async #list(path: string, body?: object): Promise<string[]> {
    return decode(ids, (await this.#read(path, body)) ?? [], "tags");
  }

  #read(path: string, body?: object): Promise<unknown> {
    return this.client.rest({ path: `${TAGGING}/${path}`, body, isRead: true });
  }
}
