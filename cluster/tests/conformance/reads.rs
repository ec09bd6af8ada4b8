//! Discovery, lists and watches.

use futures::StreamExt;

use super::*;

fn names(page: &Page) -> Vec<Value> {
    page.items.iter().map(|item| parse(item)["metadata"]["name"].clone()).collect()
}

pub fn discovery_lists_served_kinds_only(it: &Subject) {
    let served = |api_version| block_on(it.cluster.discover(api_version)).unwrap();
    assert!(served("v1").contains(SECRET) && served("v1").contains(&Resource::NAMESPACE));
    assert!(served("v1").iter().all(|resource| !resource.plural.contains('/')));
    assert!(served("external-secrets.io/v1").contains(&EXTERNAL_SECRET));
    for absent in ["absent.example/v1", "external-secrets.io/v1beta1", "/v1", "apps/v1/deployments", ""] {
        assert_eq!(served(absent), [], "{absent}");
    }
    let absent = Resource::new("absent.example/v1", "Thing", "things", Scope::Namespaced);
    assert_eq!(it.get(&absent, "a"), None);
    assert_eq!(class(block_on(it.cluster.list(&it.query(&absent), 1, None))), ErrorClass::NotFound);
}

pub fn pages_show_one_moment(it: &Subject) {
    let created = ["a", "b", "c"].map(|name| it.create(SECRET, name, json!({})).unwrap());
    let list = |page| block_on(it.cluster.list(&it.query(SECRET), 2, page)).unwrap();
    let first = list(None);
    it.delete(SECRET, &created[2]).unwrap();
    it.create(SECRET, "d", json!({})).unwrap();
    let second = list(first.next.as_deref());
    assert_eq!([names(&first), names(&second)].concat(), ["a", "b", "c"]);
    assert_eq!((second.resource_version, second.next), (first.resource_version, None));
}

pub fn lists_select_by_label_and_name_and_can_leave_out_content(it: &Subject) {
    for (name, tier) in [("a", "web"), ("b", "db"), ("c", "cache")] {
        let content = json!({"metadata": {"labels": {"a.io/tier": tier}}, "stringData": {"k": "v"}});
        it.create(SECRET, name, content).unwrap();
    }
    let list = |query| block_on(it.cluster.list(&query, 100, None)).unwrap();
    let labels = "a.io/tier in (web,db),!absent".parse().unwrap();
    assert_eq!(names(&list(Query { labels, ..it.query(SECRET) })), ["a", "b"]);
    let page = list(Query { name: Some("b".into()), detail: Detail::Metadata, ..it.query(SECRET) });
    assert_eq!(names(&page), ["b"]);
    assert_eq!(parse(&page.items[0]).get("data"), None);
    assert!(list(it.query(&EXTERNAL_SECRET)).items.is_empty());
}

pub fn a_watch_follows_its_selection(it: &Subject) {
    let query = Query { labels: "watched".parse().unwrap(), ..it.query(SECRET) };
    let start = block_on(it.cluster.list(&query, 1, None)).unwrap().resource_version;
    let large = "x".repeat(300_000);
    let watched = json!({"metadata": {"labels": {"watched": "yes"}}, "stringData": {"k": large}});
    let first = it.create(SECRET, "a", watched.clone()).unwrap();
    let watches = [Detail::Whole, Detail::Metadata]
        .map(|detail| (detail, block_on(it.cluster.watch(&Query { detail, ..query.clone() }, start)).unwrap()));
    it.create(SECRET, "ignored", json!({})).unwrap();
    let unselected = it.merge(SECRET, "a", json!({"metadata": {"labels": null}})).unwrap();
    let second = it.create(SECRET, "b", watched).unwrap();
    it.delete(SECRET, &second).unwrap();

    for (detail, watch) in watches {
        let changes = watch.filter_map(async |event| match event.unwrap() {
            WatchEvent::Applied(json) => Some(("applied", parse(&json))),
            WatchEvent::Deleted(json) => Some(("deleted", parse(&json))),
            WatchEvent::Bookmark(_) => None,
        });
        let changes: Vec<_> = block_on(changes.take(4).collect());
        let seen = Vec::from_iter(changes.iter().map(|(what, object)| (*what, version(object))));
        let expected = [("applied", version(&first)), ("deleted", version(&unselected)), ("applied", version(&second))];
        assert_eq!(seen[..3], expected);
        assert!(seen[3].0 == "deleted" && seen[3].1 > version(&second));
        assert_eq!(changes[0].1["data"] == first["data"], detail == Detail::Whole);
    }
}

pub fn names_cannot_change_what_a_request_means(it: &Subject) {
    it.create(SECRET, "a", json!({})).unwrap();
    for name in ["", ".", "..", "../secrets/a", "%61"] {
        assert_eq!(class(block_on(it.cluster.get(SECRET.at(&it.namespace, name)))), ErrorClass::Invalid, "{name}");
        assert_eq!(class(block_on(it.cluster.get(SECRET.at(name, "a")))), ErrorClass::Invalid, "{name}");
    }
    for name in ["a?watch=1", "a#b", "a b", "a\n"] {
        assert_eq!(it.get(SECRET, name), None, "{name}");
    }
    let list = |query| block_on(it.cluster.list(&query, 10, None));
    assert!(list(Query { name: Some("a,type=Opaque".into()), ..it.query(SECRET) }).unwrap().items.is_empty());
    assert_eq!(class(list(Query { namespace: Some(String::new()), ..it.query(SECRET) })), ErrorClass::Invalid);
    let labels = bursar_api::selector::LabelSelector::label("!a,b", "c");
    assert_eq!(class(list(Query { labels, ..it.query(SECRET) })), ErrorClass::Invalid);
}
